import type { KeyInfo } from "../../protocol/credentials.ts";
import { BatonError } from "../../protocol/errors.ts";
import { isoTime } from "../../protocol/fields.ts";
import { scalar } from "../fleet/sql.ts";
import { revoked } from "../revocations.ts";
import { migrate } from "../schema.ts";

const TABLES = [
  `CREATE TABLE keys (id TEXT PRIMARY KEY, kind TEXT NOT NULL, hash TEXT NOT NULL, madeBy TEXT NOT NULL,
     name TEXT NOT NULL, createdAt TEXT NOT NULL, expiresAt TEXT, revokedAt TEXT)`,
];

const KEYS_MAX = 1000;
const LISTED_MAX = 2 * KEYS_MAX;
const NOUN = { key: "API key", join: "join token" } as const;

export type KeyKind = keyof typeof NOUN;
export type NewKey = { kind: KeyKind; hash: string; info: KeyInfo };

type Row = Record<"id" | "hash" | "name" | "createdAt", string> & Record<"expiresAt" | "revokedAt", string | null>;

const infoOf = ({ id, name, createdAt, expiresAt, revokedAt }: Row): KeyInfo => ({
  id,
  name,
  createdAt,
  expiresAt: expiresAt ?? undefined,
  revokedAt: revokedAt ?? undefined,
});

export const unknownKey = (kind: KeyKind): BatonError =>
  new BatonError("UNAUTHORIZED", `This gateway knows no such ${NOUN[kind]}.`);

/** An account's API keys and join tokens, by their hashes. A revoked one is kept, so that the log's ids have names. */
export class Keys {
  readonly #sql: SqlStorage;

  constructor(storage: DurableObjectStorage) {
    migrate(storage, "keys", TABLES);
    this.#sql = storage.sql;
  }

  add({ kind, hash, info }: NewKey, madeBy: string): void {
    const live = scalar(this.#sql, "SELECT COUNT(*) FROM keys WHERE kind = ? AND revokedAt IS NULL", kind) ?? 0;
    if (live >= KEYS_MAX) {
      throw new BatonError("QUOTA_EXCEEDED", `This account has ${KEYS_MAX} ${NOUN[kind]}s. Revoke one first.`);
    }
    const row = [info.id, kind, hash, madeBy, info.name, info.createdAt, info.expiresAt ?? null];
    this.#sql.exec("INSERT OR IGNORE INTO keys VALUES (?, ?, ?, ?, ?, ?, ?, NULL)", ...row);
  }

  verify(kind: KeyKind, id: string, hash: string): void {
    const row = this.#find(kind, id);
    if (row?.hash !== hash) throw unknownKey(kind);
    if (row.revokedAt !== null) throw revoked();
    if (row.expiresAt !== null && Date.parse(row.expiresAt) <= Date.now()) {
      throw new BatonError("TOKEN_EXPIRED", `This ${NOUN[kind]} has expired. Make a new one.`);
    }
  }

  isRevoked(keyId: string): boolean {
    return Boolean(this.#find("key", keyId)?.revokedAt);
  }

  list(kind: KeyKind): KeyInfo[] {
    const query = "SELECT * FROM keys WHERE kind = ? ORDER BY revokedAt IS NOT NULL, rowid DESC LIMIT ?";
    return this.#sql.exec<Row>(query, kind, LISTED_MAX).toArray().map(infoOf);
  }

  /** The join tokens that a key made go with it. Other keys do not, or no key could make its own successor. */
  revoke(kind: KeyKind, id: string): void {
    if (!this.#find(kind, id)) throw new BatonError("NOT_FOUND", `There is no such ${NOUN[kind]} in this account.`);
    this.#sql.exec(
      "UPDATE keys SET revokedAt = ?1 WHERE revokedAt IS NULL AND (id = ?2 OR (kind = 'join' AND madeBy = ?2))",
      isoTime(Date.now()),
      id,
    );
  }

  #find(kind: KeyKind, id: string): Row | undefined {
    return this.#sql.exec<Row>("SELECT * FROM keys WHERE id = ? AND kind = ?", id, kind).toArray()[0];
  }
}
