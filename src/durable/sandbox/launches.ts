import { BatonError } from "../../protocol/errors.ts";
import { SECOND_MS } from "../../protocol/limits.ts";
import type { Report } from "../contracts.ts";
import { scalar } from "../fleet/sql.ts";
import { migrate } from "../schema.ts";
import type { SandboxState } from "./state.ts";

const TABLES = ["CREATE TABLE reported (sessionId TEXT PRIMARY KEY, seq INTEGER NOT NULL) WITHOUT ROWID"];

const REPORT_DELAY_MAX_MS = 5 * SECOND_MS;

export function requireOpenForStarts({ record, settings }: SandboxState): void {
  if (settings.BATON_PAUSED || record.paused) {
    const what = settings.BATON_PAUSED ? "gateway" : "sandbox";
    throw new BatonError(
      "INVALID_STATE",
      `An operator has paused this ${what}. Nothing can start until it is resumed.`,
    );
  }
  if (record.draining) {
    throw new BatonError("INVALID_STATE", "This sandbox is draining. Start elsewhere, or after its sidecar restarts.");
  }
}

/** Admits sessions' launches, and takes their reports of what came of them. */
export class Launches {
  readonly #state: SandboxState;
  readonly #sql: SqlStorage;
  /** Launches that were admitted but not yet reported count as live, so that a burst cannot pass the limit. */
  readonly #reservedUntilMs = new Map<string, number>();

  constructor(state: SandboxState) {
    migrate(state.ctx.storage, "launches", TABLES);
    this.#state = state;
    this.#sql = state.ctx.storage.sql;
  }

  admit(sessionId: string): void {
    const { settings, sessions } = this.#state;
    const nowMs = Date.now();
    requireOpenForStarts(this.#state);
    for (const [id, untilMs] of this.#reservedUntilMs) if (untilMs < nowMs) this.#reservedUntilMs.delete(id);
    const others = new Set([...sessions.liveIds(), ...this.#reservedUntilMs.keys()]);
    others.delete(sessionId);
    if (others.size >= settings.BATON_MAX_LIVE_SESSIONS) {
      const limit = settings.BATON_MAX_LIVE_SESSIONS;
      throw new BatonError("QUOTA_EXCEEDED", `This sandbox has its limit of ${limit} live sessions. Stop one first.`);
    }
    this.#reservedUntilMs.set(sessionId, nowMs + settings.BATON_START_DEADLINE_MS + REPORT_DELAY_MAX_MS);
  }

  report(sessionId: string, { summary, events }: Report): void {
    const state = this.#state;
    if (summary) state.sessions.put(state.record.address.sandboxId, summary);
    if (summary !== undefined) this.#reservedUntilMs.delete(sessionId);
    const logged = scalar(this.#sql, "SELECT seq FROM reported WHERE sessionId = ?", sessionId) ?? -1;
    const fresh = events.filter(({ seq }) => seq > logged);
    const last = fresh.at(-1);
    if (last) this.#sql.exec("INSERT OR REPLACE INTO reported VALUES (?, ?)", sessionId, last.seq);
    state.append(fresh.map(({ event }) => ({ ...event, sessionId })));
  }

  forget(sessionId: string): void {
    this.#sql.exec("DELETE FROM reported WHERE sessionId = ?", sessionId);
  }

  erase(): void {
    this.#sql.exec("DELETE FROM reported");
  }
}
