import { BatonError } from "../../protocol/errors.ts";
import type { Backend } from "../../protocol/sandbox-link.ts";
import type { SandboxInfo, SandboxList, SandboxQuery } from "../../protocol/sandboxes.ts";
import type { SandboxNews, SandboxSeed } from "../fleet/contracts.ts";
import { fitting } from "../fleet/fitting.ts";
import { matching, scalar } from "../fleet/sql.ts";
import { migrate } from "../schema.ts";

const TABLES = [
  `CREATE TABLE sandboxes (id TEXT PRIMARY KEY, requestKey TEXT UNIQUE, requestDigest TEXT, seed TEXT NOT NULL,
     revision INTEGER NOT NULL, eventId INTEGER NOT NULL, status TEXT NOT NULL, info TEXT NOT NULL, backends TEXT NOT NULL)`,
  "CREATE INDEX sandboxes_by_status ON sandboxes (status)",
];

/** What makes a create repeatable: the caller's key for it, and the digest of what it asked. */
export type CreateRequest = { key: string; digest: string };

/** An account's sandboxes, as each last described itself. */
export class Roster {
  readonly #sql: SqlStorage;

  constructor(storage: DurableObjectStorage) {
    migrate(storage, "roster", TABLES);
    this.#sql = storage.sql;
  }

  /** The sandbox that this request made before, if it did. */
  madeBy({ key, digest }: CreateRequest): string | undefined {
    const query = "SELECT id, requestDigest FROM sandboxes WHERE requestKey = ?";
    const [row] = this.#sql.exec<{ id: string; requestDigest: string }>(query, key);
    if (row && row.requestDigest !== digest) {
      throw new BatonError("IDEMPOTENCY_KEY_REUSED", "This idempotency key made a different sandbox. Use a new key.");
    }
    return row?.id;
  }

  add(seed: SandboxSeed, info: SandboxInfo, request: CreateRequest, max: number): void {
    if ((scalar(this.#sql, "SELECT COUNT(*) FROM sandboxes") ?? 0) >= max) {
      throw new BatonError("QUOTA_EXCEEDED", `This account has its limit of ${max} sandboxes. Delete one first.`);
    }
    const row = [info.id, request.key, request.digest, JSON.stringify(seed), info.status, JSON.stringify(info)];
    this.#sql.exec("INSERT INTO sandboxes VALUES (?, ?, ?, ?, 0, 0, ?, ?, '[]')", ...row);
  }

  seed(id: string): SandboxSeed | undefined {
    const [row] = this.#sql.exec<{ seed: string }>("SELECT seed FROM sandboxes WHERE id = ?", id);
    return row && JSON.parse(row.seed);
  }

  /** The last of a sandbox's events that is in the account's log. Nothing if it is not, or no longer, listed. */
  lastEventId(id: string): number | undefined {
    return scalar(this.#sql, "SELECT eventId FROM sandboxes WHERE id = ?", id);
  }

  update({ sandboxId, revision, backends, events }: SandboxNews, info: SandboxInfo): void {
    this.#sql.exec(
      "UPDATE sandboxes SET revision = ?2, status = ?3, info = ?4, backends = ?5 WHERE id = ?1 AND revision < ?2",
      ...[sandboxId, revision, info.status, JSON.stringify(info), JSON.stringify(backends)],
    );
    this.#sql.exec(
      "UPDATE sandboxes SET eventId = ?2 WHERE id = ?1 AND eventId < ?2",
      sandboxId,
      events.at(-1)?.id ?? 0,
    );
  }

  remove(id: string): void {
    this.#sql.exec("DELETE FROM sandboxes WHERE id = ?", id);
  }

  list({ status, limit, offset }: SandboxQuery): SandboxList {
    const { clause, values } = matching({ status });
    const query = `SELECT info FROM sandboxes WHERE TRUE${clause} ORDER BY rowid DESC LIMIT ? OFFSET ?`;
    const { fit, cut } = fitting(this.#sql.exec<{ info: string }>(query, ...values, limit, offset), ({ info }) => info);
    // A short page would make a client that steps by its limit skip the rest.
    if (cut) throw new BatonError("VALIDATION_ERROR", `limit: only ${fit.length} of these sandboxes fit one page.`);
    const total = scalar(this.#sql, `SELECT COUNT(*) FROM sandboxes WHERE TRUE${clause}`, ...values) ?? 0;
    return { sandboxes: fit.map(({ info }) => JSON.parse(info)), total };
  }

  runningIds(): string[] {
    return [...this.#sql.exec<{ id: string }>("SELECT id FROM sandboxes WHERE status = 'running'")].map(({ id }) => id);
  }

  /** What at least one running sandbox can run. */
  backends(id: string | undefined): Backend[] {
    const { clause, values } = matching({ id, status: "running" });
    const query = `SELECT DISTINCT backends FROM sandboxes WHERE TRUE${clause}`;
    const byType = new Map<string, Backend>();
    for (const row of this.#sql.exec<{ backends: string }>(query, ...values)) {
      for (const backend of JSON.parse(row.backends) as Backend[]) byType.set(backend.type, backend);
    }
    return [...byType.values()];
  }
}
