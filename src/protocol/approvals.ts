import * as z from "zod";
import { BatonError } from "./errors.ts";
import { Identifier, Time } from "./fields.ts";
import { MINUTE_MS } from "./limits.ts";

/** How long a request waits for a person, and how long their approval then lasts. */
export const APPROVAL_PENDING_MS = 15 * MINUTE_MS;
export const APPROVAL_LASTS_MS = MINUTE_MS;
export const APPROVALS_MAX = 64;

/** A guarded token's input that needs a person's consent. Only an API key can read one. */
export const Approval = z.object({
  id: Identifier,
  sessionId: Identifier,
  state: z.enum(["pending", "approved", "denied"]),
  /** How the input would be given: typed, typed with Enter, as a key, as a prompt or as a command. */
  mode: z.enum(["type", "submit", "key", "prompt", "command"]),
  /** All of it, with the earlier pieces of its line, and not redacted: consent to a part would be no consent. */
  input: z.string(),
  key: z.string().optional(),
  level: z.literal("confirm"),
  reason: z.string(),
  tokenId: z.string().optional(),
  subject: Identifier.optional(),
  requestedAt: Time,
  expiresAt: Time,
});
export type Approval = z.infer<typeof Approval>;

export const ApprovalQuery = z.object({ sessionId: Identifier.optional() });
export const ApprovalList = z.object({ approvals: z.array(Approval) });
export const ApprovalDecision = z.object({ decision: z.enum(["approve", "deny"]), sessionId: Identifier.optional() });
export type ApprovalDecision = z.infer<typeof ApprovalDecision>;

export const noSuchApproval = (): BatonError =>
  new BatonError(
    "NOT_FOUND",
    "There is no such approval, or it has expired. Sending the input again asks for a new one.",
  );
