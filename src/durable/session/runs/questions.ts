import { digest } from "../../../protocol/digest.ts";
import type { Run } from "../../../protocol/interactive.ts";
import type { Grant, InteractionRequest, Resolution } from "../../../protocol/run-interactions.ts";
import type { Question } from "../../../protocol/run-link.ts";
import { migrate } from "../../schema.ts";
import type { RunRecord } from "./store.ts";

type Delivery = Resolution["deliveryState"];

export type StoredQuestion = {
  request: InteractionRequest;
  runNumber: number;
  incarnationId: string;
  state: "open" | "withdrawn" | Delivery;
  answer?: Pick<Resolution, "operationId" | "responseDigest" | "outcome" | "resolvedAt"> & { grant?: Grant };
  /** The attempt that is delivering the answer. */
  attempt?: number;
};

const TABLES = [
  `CREATE TABLE questions (id TEXT NOT NULL UNIQUE, run INTEGER NOT NULL, state TEXT NOT NULL, question TEXT NOT NULL);
   CREATE INDEX questions_by_state ON questions (state);
   CREATE INDEX questions_by_run ON questions (run)`,
];

export function interactionRequest(ref: Run, { id, title, subject, options }: Question): InteractionRequest {
  const { requestDigest: _, ...run } = ref;
  const request: Omit<InteractionRequest, "requestDigest"> = {
    id,
    kind: "permission",
    title,
    subject,
    answerSpec: { fields: [{ name: "grant", label: "Permission", required: true, type: "select", options }] },
    binding: { ...run, interactionId: id },
  };
  return { ...request, requestDigest: digest(request) };
}

/** What a session's agents have asked, and how each was answered. */
export class Questions {
  readonly #sql: SqlStorage;

  constructor(storage: DurableObjectStorage) {
    migrate(storage, "questions", TABLES);
    this.#sql = storage.sql;
  }

  get(id: string): StoredQuestion | undefined {
    return this.#select("id = ?", id)[0];
  }

  /** Oldest first. */
  inState(state: StoredQuestion["state"]): StoredQuestion[] {
    return this.#select("state = ? ORDER BY rowid", state);
  }

  add({ number, incarnationId }: RunRecord, request: InteractionRequest): void {
    const question: StoredQuestion = { request, runNumber: number, incarnationId, state: "open" };
    this.#sql.exec("INSERT INTO questions VALUES (?, ?, 'open', ?)", request.id, number, JSON.stringify(question));
  }

  update(question: StoredQuestion, change: Partial<StoredQuestion>): void {
    const json = JSON.stringify(Object.assign(question, change));
    const query = "UPDATE questions SET state = ?, question = ? WHERE id = ?";
    this.#sql.exec(query, question.state, json, question.request.id);
  }

  erase({ number }: RunRecord): void {
    this.#sql.exec("DELETE FROM questions WHERE run = ?", number);
  }

  #select(condition: string, value: string): StoredQuestion[] {
    const rows = this.#sql.exec<{ question: string }>(`SELECT question FROM questions WHERE ${condition}`, value);
    return rows.toArray().map(({ question }) => JSON.parse(question));
  }
}
