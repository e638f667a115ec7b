import type { Control, Ref } from "../../protocol/interactive.ts";
import { migrate } from "../schema.ts";
import type { Process } from "./state.ts";

export type Launched = { ref: Ref; control: Control; end?: Process["end"] };

/** An `abandoned` start may have launched something, but its sidecar is gone and never said. */
export type StartRecord = { state: "abandoned" } | ({ state: "launched" } & Launched);

const TABLES = [
  "CREATE TABLE starts (requestDigest TEXT PRIMARY KEY, incarnationId TEXT NOT NULL UNIQUE, record TEXT NOT NULL)",
];

/** Every interactive start of a session, kept for good so that a late retry cannot launch again. */
export class Starts {
  readonly #sql: SqlStorage;

  constructor(storage: DurableObjectStorage) {
    migrate(storage, "starts", TABLES);
    this.#sql = storage.sql;
  }

  byRequest(requestDigest: string): StartRecord | undefined {
    return this.#read("SELECT record FROM starts WHERE requestDigest = ?", requestDigest);
  }

  launched(incarnationId: string): Launched | undefined {
    const record = this.#read("SELECT record FROM starts WHERE incarnationId = ?", incarnationId);
    return record?.state === "launched" ? record : undefined;
  }

  put(requestDigest: string, incarnationId: string, record: StartRecord): void {
    const json = JSON.stringify(record);
    this.#sql.exec("INSERT OR REPLACE INTO starts VALUES (?, ?, ?)", requestDigest, incarnationId, json);
  }

  end(incarnationId: string, end: Process["end"]): void {
    const launched = this.launched(incarnationId);
    if (launched) this.put(launched.ref.run.requestDigest, incarnationId, { ...launched, state: "launched", end });
  }

  #read(query: string, key: string): StartRecord | undefined {
    const [row] = this.#sql.exec<{ record: string }>(query, key).toArray();
    return row && JSON.parse(row.record);
  }
}
