import type { Approval } from "../protocol/approvals.ts";
import { hasCode } from "./errors.ts";
import type { CallOptions, Http } from "./http.ts";
import { segment } from "./ids.ts";

export type ApprovalOptions = CallOptions & { sessionId?: string };

/** The approval that a guarded token's refused input is waiting for, if that is why it was refused. */
export const approvalIdOf = (error: unknown): string | undefined =>
  hasCode(error, "APPROVAL_REQUIRED") ? /baton approve (apr_\w+)/.exec((error as Error).message)?.[1] : undefined;

/** The inputs of a sandbox's guarded tokens that wait for a person. These calls need an API key. */
export class Approvals {
  readonly #http: Http;

  constructor(sandbox: Http) {
    this.#http = sandbox.under("/approvals");
  }

  /** Those that wait, and those that were decided in the last minute and not used. */
  async list({ sessionId, signal }: ApprovalOptions = {}): Promise<Approval[]> {
    return (await this.#http.json<{ approvals: Approval[] }>("GET", "", { query: { sessionId }, signal })).approvals;
  }

  /** Lets the input through once, if it is sent again within 60 s. */
  approve(id: string, options?: ApprovalOptions): Promise<Approval> {
    return this.#decide(id, "approve", options);
  }

  deny(id: string, options?: ApprovalOptions): Promise<Approval> {
    return this.#decide(id, "deny", options);
  }

  #decide(id: string, decision: string, { sessionId, signal }: ApprovalOptions = {}): Promise<Approval> {
    return this.#http.json("POST", `/${segment(id)}`, { json: { decision, sessionId }, signal, idempotent: true });
  }
}
