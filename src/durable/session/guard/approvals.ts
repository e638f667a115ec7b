import { APPROVAL_LASTS_MS, APPROVAL_PENDING_MS, APPROVALS_MAX, type Approval } from "../../../protocol/approvals.ts";
import { isoTime } from "../../../protocol/fields.ts";
import { migrate } from "../../schema.ts";

const TABLES = [
  `CREATE TABLE approvals (id TEXT PRIMARY KEY, binding TEXT NOT NULL, state TEXT NOT NULL, usedBy TEXT,
     expiresAtMs INTEGER NOT NULL, request TEXT NOT NULL)`,
];

export type ApprovalRequest = Omit<Approval, "id" | "state" | "expiresAt">;
type Row = { id: string; state: Approval["state"]; expiresAtMs: number; request: string };

const toApproval = ({ id, state, expiresAtMs, request }: Row): Approval => ({
  id,
  state,
  ...JSON.parse(request),
  expiresAt: isoTime(expiresAtMs),
});

/** One session's approvals as they stand at one moment. A `binding` is the digest of all that one is good for. */
export class Approvals {
  readonly #sql: SqlStorage;
  readonly #nowMs: number;

  constructor(storage: DurableObjectStorage, nowMs: number) {
    migrate(storage, "approvals", TABLES);
    this.#sql = storage.sql;
    this.#nowMs = nowMs;
    this.#sql.exec("DELETE FROM approvals WHERE expiresAtMs <= ?", nowMs);
  }

  get firstExpiryMs(): number | undefined {
    return this.#sql.exec<{ ms: number | null }>("SELECT MIN(expiresAtMs) AS ms FROM approvals").one().ms ?? undefined;
  }

  unused(): Approval[] {
    return this.#select("usedBy IS NULL");
  }

  unusedFor(binding: string): Approval | undefined {
    return this.#select("binding = ? AND usedBy IS NULL", binding)[0];
  }

  /** An operation that never reached the sidecar is admitted again, and the ledger keeps it from running twice. */
  wasUsedBy(binding: string, operationId: string): boolean {
    return this.#select("binding = ? AND usedBy = ?", binding, operationId).length > 0;
  }

  /** When too many wait, the oldest gives way. */
  request(binding: string, request: ApprovalRequest): Approval {
    const surplus = "SELECT id FROM approvals WHERE state = 'pending' ORDER BY rowid DESC LIMIT -1 OFFSET ?";
    this.#sql.exec(`DELETE FROM approvals WHERE id IN (${surplus})`, APPROVALS_MAX - 1);
    const id = `apr_${crypto.randomUUID().replaceAll("-", "").slice(-12)}`;
    const values = [id, binding, this.#nowMs + APPROVAL_PENDING_MS, JSON.stringify(request)];
    return toApproval(
      this.#sql.exec<Row>("INSERT INTO approvals VALUES (?, ?, 'pending', NULL, ?, ?) RETURNING *", ...values).one(),
    );
  }

  get(id: string): Approval | undefined {
    return this.#select("id = ?", id)[0];
  }

  decide(id: string, state: "approved" | "denied"): Approval {
    const query = "UPDATE approvals SET state = ?, expiresAtMs = ? WHERE id = ? RETURNING *";
    return toApproval(this.#sql.exec<Row>(query, state, this.#nowMs + APPROVAL_LASTS_MS, id).one());
  }

  use(id: string, operationId: string): void {
    this.#sql.exec("UPDATE approvals SET usedBy = ? WHERE id = ?", operationId, id);
  }

  #select(where: string, ...values: string[]): Approval[] {
    return this.#sql
      .exec<Row>(`SELECT * FROM approvals WHERE ${where} ORDER BY rowid`, ...values)
      .toArray()
      .map(toApproval);
  }
}
