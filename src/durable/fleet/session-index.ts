import { BatonError } from "../../protocol/errors.ts";
import type { FleetSession, SessionPage, SessionQuery, SessionSummary } from "../../protocol/events.ts";
import { migrate } from "../schema.ts";
import { fitting } from "./fitting.ts";
import { matching, scalar } from "./sql.ts";

const TABLES = [
  `CREATE TABLE sessions (id INTEGER PRIMARY KEY AUTOINCREMENT, sandboxId TEXT NOT NULL, sessionId TEXT NOT NULL,
     state TEXT NOT NULL, kind TEXT NOT NULL, agent TEXT, revision INTEGER NOT NULL, change INTEGER NOT NULL,
     endedAtMs INTEGER, summary TEXT NOT NULL, UNIQUE (sandboxId, sessionId))`,
  "CREATE INDEX sessions_by_change ON sessions (change)",
  "CREATE INDEX sessions_by_end ON sessions (endedAtMs)",
];

const FILTERS = [
  `CREATE INDEX sessions_by_sandbox ON sessions (sandboxId);
   CREATE INDEX sessions_by_state ON sessions (state);
   CREATE INDEX sessions_by_kind ON sessions (kind);
   CREATE INDEX sessions_by_agent ON sessions (agent) WHERE agent IS NOT NULL`,
];

const CHANGE_KEY = "sessions:change";

type Row = { id: number; sandboxId: string; change: number; summary: string };

const jsonOf = ({ summary }: Row): string => summary;
const summaryOf = ({ summary }: Row): SessionSummary => JSON.parse(summary);

/** The latest summary of each session, for lists. */
export class SessionIndex {
  readonly #storage: DurableObjectStorage;
  readonly #sql: SqlStorage;
  #lastChange: number;

  /** Each index costs a row with every change, so only an index whose pages are `filtered` has those for `page`. */
  constructor(storage: DurableObjectStorage, { filtered = false } = {}) {
    migrate(storage, "sessions", TABLES);
    if (filtered) migrate(storage, "session-filters", FILTERS);
    this.#storage = storage;
    this.#sql = storage.sql;
    const newest = scalar(this.#sql, "SELECT MAX(change) FROM sessions") ?? 0;
    this.#lastChange = Math.max(newest, storage.kv.get<number>(CHANGE_KEY) ?? 0);
  }

  get lastChange(): number {
    return this.#lastChange;
  }

  put(sandboxId: string, summary: SessionSummary): void {
    const { sessionId, state, kind, agent, revision } = summary;
    const endedAtMs = state === "running" ? null : Date.now();
    const { rowsWritten } = this.#sql.exec(
      `INSERT INTO sessions VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9) ON CONFLICT DO UPDATE
       SET state = ?3, kind = ?4, agent = ?5, revision = ?6, change = ?7, endedAtMs = ?8, summary = ?9 WHERE revision < ?6`,
      ...[sandboxId, sessionId, state, kind, agent?.state ?? null, revision, this.#lastChange + 1, endedAtMs],
      JSON.stringify(summary),
    );
    if (rowsWritten > 0) this.#lastChange++;
  }

  get(sandboxId: string, sessionId: string): SessionSummary | undefined {
    const query = "SELECT * FROM sessions WHERE sandboxId = ? AND sessionId = ?";
    return this.#sql.exec<Row>(query, sandboxId, sessionId).toArray().map(summaryOf)[0];
  }

  /** Every live session, and the latest of those that ended, as far as they fit. Oldest first. */
  recent(endedMax: number): SessionSummary[] {
    const query = `SELECT * FROM sessions WHERE endedAtMs IS NULL UNION ALL
      SELECT * FROM (SELECT * FROM sessions WHERE endedAtMs IS NOT NULL ORDER BY endedAtMs DESC LIMIT ?)`;
    const { fit, cut } = fitting(this.#sql.exec<Row>(query, endedMax), jsonOf);
    if (cut && fit.length < this.liveIds().length) {
      const advice = "Read them in pages, from /v1/sessions.";
      throw new BatonError("PAYLOAD_TOO_LARGE", `This sandbox's live sessions do not fit one list. ${advice}`);
    }
    return fit.sort((a, b) => a.id - b.id).map(summaryOf);
  }

  liveIds(): string[] {
    const rows = this.#sql.exec<{ sessionId: string }>("SELECT sessionId FROM sessions WHERE endedAtMs IS NULL");
    return rows.toArray().map(({ sessionId }) => sessionId);
  }

  page({ sandboxId, state, kind, agent, limit, cursor }: SessionQuery): Omit<SessionPage, "eventCursor"> {
    const { clause, values } = matching({ sandboxId, agent, state, kind });
    const query = `SELECT * FROM sessions WHERE id < ?${clause} ORDER BY id DESC LIMIT ?`;
    const rows = this.#sql.exec<Row>(query, cursor ?? Number.MAX_SAFE_INTEGER, ...values, limit + 1);
    const { fit, cut } = fitting(rows, jsonOf);
    const shown = fit.slice(0, limit);
    const sessions = shown.map((row): FleetSession => ({ ...summaryOf(row), sandboxId: row.sandboxId }));
    return { sessions, cursor: cut || fit.length > limit ? shown.at(-1)?.id : undefined };
  }

  changedAfter(change: number, limit: number): { summaries: SessionSummary[]; change: number } {
    const query = "SELECT * FROM sessions WHERE change > ? ORDER BY change LIMIT ?";
    const rows = this.#sql.exec<Row>(query, change, limit).toArray();
    return {
      summaries: rows.map(summaryOf),
      change: rows.length === limit ? (rows.at(-1) as Row).change : this.#lastChange,
    };
  }

  dropEndedBefore(atMs: number): void {
    // The counter must not fall back with the rows, or later changes would look as if they had been passed on.
    const { rowsWritten } = this.#sql.exec("DELETE FROM sessions WHERE endedAtMs < ?", atMs);
    if (rowsWritten > 0) this.#storage.kv.put(CHANGE_KEY, this.#lastChange);
  }

  dropSandbox(sandboxId: string): void {
    this.#sql.exec("DELETE FROM sessions WHERE sandboxId = ?", sandboxId);
  }
}
