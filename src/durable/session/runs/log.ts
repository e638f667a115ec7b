import { KIB, TEXT_MAX_CHARS } from "../../../protocol/limits.ts";
import { type LoggedEvent, type RunPage, textOf } from "../../../protocol/run-events.ts";
import { migrate } from "../../schema.ts";
import type { RunRecord } from "./store.ts";

const TABLES = [
  `CREATE TABLE run_events (run INTEGER, lastId INTEGER, batch INTEGER NOT NULL, bytes INTEGER NOT NULL,
     events TEXT NOT NULL, PRIMARY KEY (run, lastId))`,
];

/** A page ends with the batch that takes it past this. */
const PAGE_CHARS = 64 * KIB;

/** The newest event, the newest of the sidecar's batches, and the size of all so far. */
export type Tail = { lastId: number; batch: number; bytes: number };

export const byteLength = (text: string): number => new TextEncoder().encode(text).length;

/** The events of a session's runs. A batch is one row, which also carries the run's counters, so it costs one write. */
export class RunLog {
  readonly #sql: SqlStorage;

  constructor(storage: DurableObjectStorage) {
    migrate(storage, "run-events", TABLES);
    this.#sql = storage.sql;
  }

  tail({ number }: RunRecord): Tail {
    const query = "SELECT lastId, batch, bytes FROM run_events WHERE run = ? ORDER BY lastId DESC LIMIT 1";
    return this.#sql.exec<Tail>(query, number).toArray()[0] ?? { lastId: 0, batch: 0, bytes: 0 };
  }

  /** Gives the id of the last event. Without `received` they are the gateway's own, and count against no limit. */
  append(run: RunRecord, events: readonly LoggedEvent[], received?: Omit<Tail, "lastId">): number {
    const tail = this.tail(run);
    if (events.length === 0) return tail.lastId;
    const { batch, bytes } = received ?? tail;
    const lastId = tail.lastId + events.length;
    const json = JSON.stringify(events);
    this.#sql.exec("INSERT INTO run_events VALUES (?, ?, ?, ?, ?)", run.number, lastId, batch, bytes, json);
    return lastId;
  }

  page(run: RunRecord, since: number): RunPage {
    const query = "SELECT lastId, events FROM run_events WHERE run = ? AND lastId > ? ORDER BY lastId LIMIT 1";
    const batches: LoggedEvent[][] = [];
    let cursor = since;
    for (let chars = 0; chars < PAGE_CHARS; ) {
      const [row] = this.#sql.exec<{ lastId: number; events: string }>(query, run.number, cursor).toArray();
      if (!row) break;
      batches.push((JSON.parse(row.events) as LoggedEvent[]).slice(cursor - row.lastId));
      cursor = row.lastId;
      chars += row.events.length;
    }
    return { runNumber: run.number, events: batches.flat(), cursor, ended: !!run.end && cursor >= run.end.eventCount };
  }

  /** The run's text, or enough of it to overfill an event. */
  leadingText(run: RunRecord): string {
    let text = "";
    let page = this.page(run, 0);
    for (; page.events.length > 0 && text.length <= TEXT_MAX_CHARS; page = this.page(run, page.cursor)) {
      text += textOf(page.events);
    }
    return text;
  }

  erase({ number }: RunRecord): void {
    this.#sql.exec("DELETE FROM run_events WHERE run = ?", number);
  }
}
