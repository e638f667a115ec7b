import type { Revocation } from "../../protocol/caller.ts";
import type { GrantInfo } from "../../protocol/credentials.ts";
import { BatonError } from "../../protocol/errors.ts";
import { scalar } from "../fleet/sql.ts";
import { migrate } from "../schema.ts";

const TABLES = [
  `CREATE TABLE grants (id TEXT PRIMARY KEY, hash TEXT NOT NULL, keyId TEXT NOT NULL, subject TEXT NOT NULL,
     expiresAtMs INTEGER NOT NULL, info TEXT NOT NULL)`,
];

const GRANTS_MAX = 1000;

type Row = { id: string; keyId: string; info: string };
export type Grant = { keyId: string; info: GrantInfo };

/** The share grants that are in force. One that ends is removed. */
export class Grants {
  readonly #sql: SqlStorage;

  constructor(storage: DurableObjectStorage) {
    migrate(storage, "grants", TABLES);
    this.#sql = storage.sql;
  }

  add({ keyId, info }: Grant, hash: string): void {
    if ((scalar(this.#sql, "SELECT COUNT(*) FROM grants") ?? 0) >= GRANTS_MAX) {
      throw new BatonError("QUOTA_EXCEEDED", `This sandbox has ${GRANTS_MAX} share grants. Revoke one first.`);
    }
    const row = [info.id, hash, keyId, info.subject, Date.parse(info.expiresAt), JSON.stringify(info)];
    this.#sql.exec("INSERT OR IGNORE INTO grants VALUES (?, ?, ?, ?, ?, ?)", ...row);
  }

  find(id: string, hash: string, nowMs: number): Grant | undefined {
    const query = "SELECT keyId, info FROM grants WHERE id = ? AND hash = ? AND expiresAtMs > ?";
    const [row] = this.#sql.exec<Row>(query, id, hash, nowMs);
    return row && { keyId: row.keyId, info: JSON.parse(row.info) };
  }

  list(nowMs: number): GrantInfo[] {
    const rows = this.#sql.exec<Row>("SELECT info FROM grants WHERE expiresAtMs > ? ORDER BY rowid", nowMs);
    return rows.toArray().map(({ info }) => JSON.parse(info));
  }

  expiredIds(nowMs: number): string[] {
    return [...this.#sql.exec<Row>("SELECT id FROM grants WHERE expiresAtMs <= ?", nowMs)].map(({ id }) => id);
  }

  get nextExpiryMs(): number | undefined {
    return scalar(this.#sql, "SELECT MIN(expiresAtMs) FROM grants");
  }

  /** A grant would otherwise hand out new tokens to whoever was just cut off. */
  dropCovered({ kind, value }: Pick<Revocation, "kind" | "value">): void {
    const column = { grant: "id", key: "keyId", subject: "subject", all: "''", token: undefined }[kind];
    if (column) this.#sql.exec(`DELETE FROM grants WHERE ${column} = ?`, value);
  }
}
