import type { LogEvent } from "../../protocol/events.ts";
import { log } from "../../protocol/log.ts";
import type { Report } from "../contracts.ts";
import { migrate } from "../schema.ts";
import { Later } from "./later.ts";

const TABLES = ["CREATE TABLE outbox (seq INTEGER PRIMARY KEY, event TEXT NOT NULL)"];
const BATCH_EVENTS = 500;
// A quiet session reports each change at once. A busy one spends its burst and then reports in batches.
const BURST_REPORTS = 8;
const REPORT_EVERY_MS = 500;

/** Carries a session's events and summary to its Sandbox. An event is stored with the act that it records. */
export class Reporter {
  readonly #sql: SqlStorage;
  readonly #send: (events: Report["events"]) => Promise<void>;
  readonly #later = new Later(() => void this.flush());
  #changes = 0;
  #reportedChanges = 0;
  #reportedSeq = 0;
  #budgetSpentUntilMs = 0;
  #inFlight: Promise<void> | undefined;

  constructor(storage: DurableObjectStorage, send: (events: Report["events"]) => Promise<void>) {
    migrate(storage, "outbox", TABLES);
    this.#sql = storage.sql;
    this.#send = send;
  }

  get owed(): boolean {
    return this.#reportedChanges < this.#changes;
  }

  log(event: LogEvent): void {
    // Numbers begin at the time, so that a session that was erased and made again does not repeat them.
    const insert = "INSERT INTO outbox VALUES (IFNULL((SELECT MAX(seq) + 1 FROM outbox), ? * 1000), ?)";
    this.#sql.exec(insert, Date.now(), JSON.stringify(event));
    this.changed();
  }

  changed(notBeforeMs = 0): void {
    this.#changes++;
    if (this.#later.pending) return;
    const nowMs = Date.now();
    this.#budgetSpentUntilMs = Math.max(this.#budgetSpentUntilMs, nowMs) + REPORT_EVERY_MS;
    this.#later.request(Math.max(notBeforeMs, this.#budgetSpentUntilMs - nowMs - BURST_REPORTS * REPORT_EVERY_MS));
  }

  /** An evicted instance may have left something unreported. This one cannot tell, but any report of its own covers it. */
  inherit(): void {
    if (this.#changes === 0) this.changed();
  }

  /** Reports every change so far. If the Sandbox cannot be reached they stay `owed`, for the alarm to try again. */
  async flush(): Promise<void> {
    this.#later.cancel();
    const wanted = this.#changes;
    try {
      while (this.#reportedChanges < wanted) {
        this.#inFlight ??= this.#sendBatch().finally(() => {
          this.#inFlight = undefined;
        });
        await this.#inFlight;
      }
    } catch (error) {
      log("warn", "The sandbox was not told, and will be retried", { error: String(error) });
    }
  }

  stop(): void {
    this.#later.cancel();
    this.#reportedChanges = Number.POSITIVE_INFINITY;
  }

  async #sendBatch(): Promise<void> {
    const changes = this.#changes;
    const query = "SELECT seq, event FROM outbox WHERE seq > ? ORDER BY seq LIMIT ?";
    const rows = this.#sql.exec<{ seq: number; event: string }>(query, this.#reportedSeq, BATCH_EVENTS).toArray();
    await this.#send(rows.map(({ seq, event }) => ({ seq, event: JSON.parse(event) })));
    if (!this.owed) return;
    if (rows.length < BATCH_EVENTS) this.#reportedChanges = changes;
    const last = rows.at(-1);
    if (!last) return;
    this.#reportedSeq = last.seq;
    // The newest row stays, so that SQLite goes on numbering from it.
    this.#sql.exec("DELETE FROM outbox WHERE seq < ?", last.seq);
  }
}
