import { MINUTE_MS } from "../../protocol/limits.ts";
import { log } from "../../protocol/log.ts";
import { scalar } from "../fleet/sql.ts";
import { migrate } from "../schema.ts";
import type { Launches } from "./launches.ts";
import type { SandboxState } from "./state.ts";

const TABLES = [
  `CREATE TABLE newcomers (sessionId TEXT PRIMARY KEY, dueAtMs INTEGER NOT NULL) WITHOUT ROWID;
   CREATE INDEX newcomers_by_due ON newcomers (dueAtMs)`,
];

export const NEWCOMER_KEPT_MS = 5 * MINUTE_MS;
const BATCH_SESSIONS = 100;

/** Any session id that a caller names gets an object. Those in which nothing then happens are made to erase themselves. */
export class Newcomers {
  readonly #state: SandboxState;
  readonly #launches: Launches;
  readonly #sql: SqlStorage;

  constructor(state: SandboxState, launches: Launches) {
    migrate(state.ctx.storage, "newcomers", TABLES);
    this.#state = state;
    this.#launches = launches;
    this.#sql = state.ctx.storage.sql;
  }

  subscribe(sessionId: string): void {
    const { pushes } = this.#state;
    if (!pushes.has(sessionId)) this.#lookLater(sessionId);
    pushes.subscribe(sessionId);
  }

  async onAlarm(): Promise<void> {
    const query = "SELECT sessionId FROM newcomers WHERE dueAtMs <= ? LIMIT ?";
    const due = this.#sql.exec<{ sessionId: string }>(query, Date.now(), BATCH_SESSIONS).toArray();
    await Promise.all(due.map(({ sessionId }) => this.#review(sessionId)));
    this.#state.alarm.ringBy(scalar(this.#sql, "SELECT MIN(dueAtMs) FROM newcomers"));
  }

  erase(): void {
    this.#sql.exec("DELETE FROM newcomers");
  }

  #lookLater(sessionId: string): void {
    const dueAtMs = Date.now() + NEWCOMER_KEPT_MS;
    this.#sql.exec("INSERT OR REPLACE INTO newcomers VALUES (?, ?)", sessionId, dueAtMs);
    this.#state.alarm.ringBy(dueAtMs);
  }

  async #review(sessionId: string): Promise<void> {
    const { sessions, record, pushes } = this.#state;
    if (!sessions.get(record.address.sandboxId, sessionId)) {
      // First, so that a session that is busy or does not answer gets another turn.
      this.#lookLater(sessionId);
      const standing = await pushes.ask(sessionId).catch((error: unknown) => {
        log("warn", "An unused session did not answer, and will be asked again", { sessionId, error: String(error) });
      });
      if (!pushes.has(sessionId)) this.#launches.forget(sessionId);
      else if (standing !== "resigned") return;
    }
    this.#sql.exec("DELETE FROM newcomers WHERE sessionId = ?", sessionId);
  }
}
