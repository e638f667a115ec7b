import { type Caller, type Revocation, revocationKeys } from "../protocol/caller.ts";
import { BatonError } from "../protocol/errors.ts";
import { HOUR_MS, SOCKET_OUTLIVES_TOKEN_MS } from "../protocol/limits.ts";
import { migrate } from "./schema.ts";

// By then every token that it covered has expired, and every socket opened with one is closed.
const RETENTION_MS = SOCKET_OUTLIVES_TOKEN_MS + HOUR_MS;

const TABLES = [
  "CREATE TABLE revocations (kind TEXT, value TEXT, atMs INTEGER NOT NULL, PRIMARY KEY (kind, value)) WITHOUT ROWID",
];

export const revoked = (): BatonError =>
  new BatonError("TOKEN_REVOKED", "This credential was revoked. Ask for a new one.");

/** An object's own copy of the revocations, so that it can check a caller without waiting. */
export class Revocations {
  readonly #sql: SqlStorage;
  #empty: boolean;

  constructor(storage: DurableObjectStorage) {
    migrate(storage, "revocations", TABLES);
    this.#sql = storage.sql;
    this.#empty = this.#sql.exec("SELECT 1 FROM revocations LIMIT 1").toArray().length === 0;
  }

  add(revocations: readonly Revocation[], nowMs: number): void {
    if (revocations.length === 0) return;
    this.#sql.exec("DELETE FROM revocations WHERE atMs < ?", nowMs - RETENTION_MS);
    for (const { kind, value, atMs } of revocations) {
      this.#sql.exec(
        "INSERT INTO revocations VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET atMs = excluded.atMs WHERE excluded.atMs > atMs",
        kind,
        value,
        atMs,
      );
    }
    this.#empty = false;
  }

  all(): Revocation[] {
    return this.#sql.exec<Revocation>("SELECT kind, value, atMs FROM revocations").toArray();
  }

  covers(caller: Caller): boolean {
    if (this.#empty) return false;
    return revocationKeys(caller).some(({ kind, value }) => {
      const since = kind === "subject" || kind === "all" ? (caller.token?.issuedAtMs ?? 0) : 0;
      const query = "SELECT 1 FROM revocations WHERE kind = ? AND value = ? AND atMs >= ?";
      return this.#sql.exec(query, kind, value, since).toArray().length > 0;
    });
  }

  check(caller: Caller): void {
    if (this.covers(caller)) throw revoked();
  }
}
