import type { Caller } from "../../../protocol/caller.ts";
import { BatonError } from "../../../protocol/errors.ts";
import type { Run } from "../../../protocol/interactive.ts";
import type { Harness } from "../../../protocol/profile.ts";
import { noSuchRun } from "../../../protocol/run-limits.ts";
import type { RunEnd } from "../../../protocol/run-link.ts";
import { scalar } from "../../fleet/sql.ts";
import { migrate } from "../../schema.ts";

export type Excerpt = { text: string; truncated?: true };

export type RunRecord = {
  number: number;
  incarnationId: string;
  turnId?: string;
  ref: Run;
  /** Of what was asked, which a request that joins the run must repeat. */
  contentDigest: string;
  harness: Harness;
  caller: Caller;
  startedAtMs: number;
  /** While it is `admitting`, the sidecar may still refuse it, and nobody is told of it. */
  phase: "admitting" | "queued" | "running" | "ended" | "erased";
  cancelRequested?: boolean;
  end?: RunEnd & { atMs: number; eventCount: number };
};

/** The starts of a run's prompt and answer, for the session's messages. */
export type Exchange = { run: RunRecord; prompt: Excerpt; answer?: Excerpt };

const TABLES = [
  `CREATE TABLE runs (number INTEGER PRIMARY KEY, executionId TEXT NOT NULL UNIQUE, turnId TEXT UNIQUE,
     phase TEXT NOT NULL, endedAtMs INTEGER, record TEXT NOT NULL, prompt TEXT, answer TEXT);
   CREATE INDEX runs_by_phase ON runs (phase, endedAtMs)`,
];

const LISTED = "phase NOT IN ('admitting', 'erased') ORDER BY number DESC LIMIT ?";

export const runErased = (): BatonError =>
  new BatonError("EXPIRED", "This run's events were erased, and it is never repeated. Start another under a new id.");

/** A session's runs. An erased one keeps its ids and digest for good, so that a late retry cannot run again. */
export class RunStore {
  /** Those that have not ended, oldest first. Every lookup gives these same objects. */
  live: readonly RunRecord[] = [];
  readonly #sql: SqlStorage;

  constructor(storage: DurableObjectStorage) {
    migrate(storage, "runs", TABLES);
    this.#sql = storage.sql;
    this.live = this.#select("phase IN ('admitting', 'queued', 'running') ORDER BY number");
  }

  byExecution(executionId: string): RunRecord | undefined {
    return this.#select("executionId = ?", executionId)[0];
  }

  byTurn(turnId: string | undefined): RunRecord | undefined {
    return turnId === undefined ? undefined : this.#select("turnId = ?", turnId)[0];
  }

  liveAs(incarnationId: string): RunRecord | undefined {
    return this.live.find((run) => run.incarnationId === incarnationId);
  }

  /** A run whose events can be read. */
  readable(executionId: string): RunRecord {
    const run = this.byExecution(executionId);
    if (!run || run.phase === "admitting") throw noSuchRun();
    if (run.phase === "erased") throw runErased();
    return run;
  }

  newest(limit: number): RunRecord[] {
    return this.#select(LISTED, limit);
  }

  endedBy(atMs: number): RunRecord[] {
    return this.#select("phase = 'ended' AND endedAtMs <= ?", atMs);
  }

  oldestEndMs(): number | undefined {
    return scalar(this.#sql, "SELECT min(endedAtMs) FROM runs WHERE phase = 'ended'");
  }

  exchanges(limit: number): Exchange[] {
    type Row = { record: string; prompt: string; answer: string | null };
    const rows = this.#sql.exec<Row>(`SELECT record, prompt, answer FROM runs WHERE ${LISTED}`, limit).toArray();
    return rows.map(({ record, prompt, answer }) => ({
      run: JSON.parse(record),
      prompt: JSON.parse(prompt),
      answer: answer === null ? undefined : JSON.parse(answer),
    }));
  }

  add(fields: Omit<RunRecord, "number">, prompt: Excerpt): void {
    const number = (scalar(this.#sql, "SELECT max(number) FROM runs") ?? 0) + 1;
    const run = { ...fields, number };
    const row = [
      number,
      run.ref.executionId,
      run.turnId ?? null,
      run.phase,
      JSON.stringify(run),
      JSON.stringify(prompt),
    ];
    this.#sql.exec("INSERT INTO runs VALUES (?, ?, ?, ?, NULL, ?, ?, NULL)", ...row);
    this.live = [...this.live, run];
  }

  update(run: RunRecord, change: Partial<RunRecord>, answer?: Excerpt): void {
    Object.assign(run, change);
    const row = [run.phase, run.end?.atMs ?? null, JSON.stringify(run), answer ? JSON.stringify(answer) : null];
    this.#sql.exec(
      "UPDATE runs SET phase = ?, endedAtMs = ?, record = ?, answer = ? WHERE number = ?",
      ...row,
      run.number,
    );
    if (run.end) this.live = this.live.filter((other) => other !== run);
  }

  /** For a run that was refused. */
  remove(run: RunRecord): void {
    this.#sql.exec("DELETE FROM runs WHERE number = ?", run.number);
    this.live = this.live.filter((other) => other !== run);
  }

  erase(run: RunRecord): void {
    // An error can quote the agent.
    this.update(run, { phase: "erased", end: run.end && { ...run.end, error: undefined } });
    this.#sql.exec("UPDATE runs SET prompt = NULL WHERE number = ?", run.number);
  }

  #select(condition: string, ...values: SqlStorageValue[]): RunRecord[] {
    const query = `SELECT number, record FROM runs WHERE ${condition}`;
    return this.#sql
      .exec<{ number: number; record: string }>(query, ...values)
      .toArray()
      .map(({ number, record }) => this.live.find((run) => run.number === number) ?? JSON.parse(record));
  }
}
