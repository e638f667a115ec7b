import { BatonError } from "../../protocol/errors.ts";
import { LEDGER_MAX_ENTRIES, LEDGER_RETENTION_MS } from "../../protocol/limits.ts";
import { migrate } from "../schema.ts";
import type { SessionState } from "./state.ts";

/** `outcome` is what `accepted` added. It is absent while the operation is pending, and for good if that is never learnt. */
export type LedgerEntry<Value = object> = { digest: string; outcome?: Value };

export type Admission<Value> =
  { kind: "new" } | { kind: "conflict"; existing: string } | { kind: "replay"; outcome: Value } | { kind: "pending" };

export function admit<Value>(entry: LedgerEntry<Value> | undefined, digest: string): Admission<Value> {
  if (!entry) return { kind: "new" };
  if (entry.digest !== digest) return { kind: "conflict", existing: entry.digest };
  return entry.outcome ? { kind: "replay", outcome: entry.outcome } : { kind: "pending" };
}

/** Identifiers have no outer whitespace, so no caller's operation id can equal a key of the gateway's own. */
export const internalKey = (name: string): string => ` ${name}`;

const TABLES = [
  `CREATE TABLE ledger (key TEXT PRIMARY KEY, digest TEXT NOT NULL, outcome TEXT, epoch INTEGER NOT NULL) WITHOUT ROWID;
   CREATE TABLE epochs (epoch INTEGER PRIMARY KEY, purgeAtMs INTEGER NOT NULL)`,
];

/** The operations of one session. Its counters live in the session's state, which the caller saves. */
export class Ledger {
  readonly #sql: SqlStorage;
  readonly #state: SessionState;

  constructor(storage: DurableObjectStorage, state: SessionState) {
    migrate(storage, "ledger", TABLES);
    this.#sql = storage.sql;
    this.#state = state;
  }

  get<Value>(key: string): LedgerEntry<Value> | undefined {
    const [row] = this.#sql
      .exec<{ digest: string; outcome: string | null }>("SELECT digest, outcome FROM ledger WHERE key = ?", key)
      .toArray();
    return row && { digest: row.digest, outcome: row.outcome === null ? undefined : JSON.parse(row.outcome) };
  }

  requireRoom(): void {
    if (this.#state.epoch.entries < LEDGER_MAX_ENTRIES) return;
    const advice = "Stop it with the lifecycle route and start another.";
    throw new BatonError("QUOTA_EXCEEDED", `This process has had ${LEDGER_MAX_ENTRIES} operations. ${advice}`);
  }

  add(key: string, { digest, outcome }: LedgerEntry): void {
    const { epoch } = this.#state;
    epoch.entries++;
    const json = outcome ? JSON.stringify(outcome) : null;
    this.#sql.exec("INSERT INTO ledger VALUES (?, ?, ?, ?)", key, digest, json, epoch.number);
  }

  settle(key: string, outcome: object): void {
    this.#sql.exec("UPDATE ledger SET outcome = ? WHERE key = ?", JSON.stringify(outcome), key);
  }

  remove(key: string): void {
    this.#sql.exec("DELETE FROM ledger WHERE key = ?", key);
  }

  /** Starts the retention period of every entry so far. */
  endEpoch(nowMs: number): void {
    const state = this.#state;
    if (state.epoch.entries === 0) return;
    const purgeAtMs = nowMs + LEDGER_RETENTION_MS;
    this.#sql.exec("INSERT INTO epochs VALUES (?, ?)", state.epoch.number, purgeAtMs);
    state.epoch = { number: state.epoch.number + 1, entries: 0 };
    state.purgeAtMs ??= purgeAtMs;
  }

  purge(nowMs: number): void {
    this.#sql.exec("DELETE FROM ledger WHERE epoch IN (SELECT epoch FROM epochs WHERE purgeAtMs <= ?)", nowMs);
    this.#sql.exec("DELETE FROM epochs WHERE purgeAtMs <= ?", nowMs);
    const { next } = this.#sql.exec<{ next: number | null }>("SELECT min(purgeAtMs) AS next FROM epochs").one();
    this.#state.purgeAtMs = next ?? undefined;
  }
}
