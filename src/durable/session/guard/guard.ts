import {
  APPROVAL_PENDING_MS,
  type Approval,
  type ApprovalDecision,
  noSuchApproval,
} from "../../../protocol/approvals.ts";
import type { Caller } from "../../../protocol/caller.ts";
import { digest } from "../../../protocol/digest.ts";
import type { SendInput } from "../../../protocol/driving.ts";
import { BatonError } from "../../../protocol/errors.ts";
import { isoTime } from "../../../protocol/fields.ts";
import { EMPTY_LINE, judgeCommand, judgeTyping, keyOf, type TypedLine } from "../../../protocol/guard/judge.ts";
import { preview } from "../../../protocol/guard/preview.ts";
import type { Rating } from "../../../protocol/guard/rating.ts";
import type { CommandRequest } from "../../../protocol/processes.ts";
import type { Core } from "../core.ts";
import { Approvals } from "./approvals.ts";

const LINE_KEY = "guard:line:1";

/** The line around the last guarded write. Which of the two holds depends on whether the ledger kept that write. */
type StoredLine = { incarnationId: string; operationId: string; before: TypedLine; after: TypedLine; atMs: number };

export type GuardedWrite = {
  /** Its key in the ledger. */
  operationId: string;
  incarnationId: string;
  input: SendInput | { prompt: string };
  approval?: string | undefined;
};

/**
 * Refuses a guarded token's send or prompt, or lets it through and uses up its approval. It must be the last check
 * before the ledger's record, with nothing awaited between them. Calling it again for one operation changes nothing.
 */
export function guardWrite(
  core: Core,
  caller: Caller,
  { operationId, incarnationId, input, approval }: GuardedWrite,
): void {
  if (!caller.token?.guard) return;
  const stored = core.storage.kv.get<StoredLine>(LINE_KEY);
  const before =
    stored?.incarnationId !== incarnationId
      ? EMPTY_LINE
      : core.ledger.get(stored.operationId)
        ? stored.after
        : stored.before;
  const typed = "prompt" in input ? { text: input.prompt, submit: true } : input;
  const { rating, subject, next } = judgeTyping(before, typed, core.settings.BATON_GUARD_RULES);
  const how: Pick<Approval, "mode" | "key"> =
    "text" in typed
      ? { mode: "prompt" in input ? "prompt" : typed.submit ? "submit" : "type" }
      : { mode: "key", key: keyOf(typed) };
  enforce(core, caller, { rating, subject, ...how, exact: { incarnationId, input, before }, operationId, approval });

  const nowMs = Date.now();
  core.storage.kv.put<StoredLine>(LINE_KEY, { incarnationId, operationId, before, after: next, atMs: nowMs });
  if (before.text !== "" || next.text !== "") sweepBy(core, nowMs + APPROVAL_PENDING_MS);
}

/** The same for a command, which the Worker forwards once if this returns. */
export function guardCommand(core: Core, caller: Caller, { approval, ...request }: CommandRequest): void {
  core.requireUnpaused();
  const judged = judgeCommand(request, core.settings.BATON_GUARD_RULES);
  enforce(core, caller, { ...judged, mode: "command", exact: request, operationId: crypto.randomUUID(), approval });
}

type Case = Pick<Approval, "mode" | "key"> & {
  rating: Rating;
  subject: string;
  exact: object;
  operationId: string;
  approval: string | undefined;
};

function enforce(core: Core, caller: Caller, { rating, subject, mode, key, exact, operationId, approval }: Case): void {
  const { level, reason } = rating;
  if (level === "safe") return;
  const quoted = `Input: ${preview(subject)}`;
  if (level === "block")
    throw new BatonError("INPUT_BLOCKED", `This input ${reason}, so it is blocked and cannot be approved. ${quoted}`);

  const nowMs = Date.now();
  const approvals = new Approvals(core.storage, nowMs);
  const binding = digest({ mode, level, exact });
  if (approvals.wasUsedBy(binding, operationId)) return;
  let found = approvals.unusedFor(binding);
  if (found?.state === "denied") throw new BatonError("INPUT_BLOCKED", `A person denied this input. ${quoted}`);
  if (found?.state === "approved" && (approval ?? found.id) === found.id) {
    approvals.use(found.id, operationId);
    core.log("approval.used", caller, { approvalId: found.id, mode });
    return;
  }
  if (!found) {
    const asker = {
      sessionId: core.state.address.sessionId,
      tokenId: caller.token?.id,
      subject: caller.token?.subject,
    };
    found = approvals.request(binding, {
      ...asker,
      mode,
      key,
      input: subject,
      level,
      reason,
      requestedAt: isoTime(nowMs),
    });
    core.log("approval.requested", caller, { approvalId: found.id, mode, reason });
    sweepBy(core, Date.parse(found.expiresAt));
  }
  throw new BatonError(
    "APPROVAL_REQUIRED",
    `This input ${reason}. Send it again once a person has run \`baton approve ${found.id}\`. ${quoted}`,
  );
}

export const listApprovals = (core: Core): Approval[] => new Approvals(core.storage, Date.now()).unused();

/** Repeating a decision changes nothing, so it cannot make an approval last longer or serve twice. */
export function decideApproval(
  core: Core,
  caller: Caller,
  { id, decision }: { id: string } & Pick<ApprovalDecision, "decision">,
): Approval {
  const approvals = new Approvals(core.storage, Date.now());
  const found = approvals.get(id);
  if (!found) throw noSuchApproval();
  const state = decision === "approve" ? "approved" : "denied";
  if (found.state === state) return found;
  if (found.state !== "pending") throw new BatonError("CONFLICT", `This input was already ${found.state}.`);
  const decided = approvals.decide(id, state);
  core.log(`approval.${state}`, caller, { approvalId: id });
  sweepBy(core, Date.parse(decided.expiresAt));
  return decided;
}

/** Erases the text that the guard no longer needs. For the session's alarm. */
export function sweepGuard(core: Core, nowMs: number): void {
  if ((core.state.guardSweepAtMs ?? Number.POSITIVE_INFINITY) > nowMs) return;
  core.state.guardSweepAtMs = new Approvals(core.storage, nowMs).firstExpiryMs;
  const line = core.storage.kv.get<StoredLine>(LINE_KEY);
  if (line && line.atMs + APPROVAL_PENDING_MS > nowMs) {
    sweepBy(core, line.atMs + APPROVAL_PENDING_MS);
  } else if (line) {
    const forgotten = ({ text, edited }: TypedLine): TypedLine => ({ text: "", edited: edited || text !== "" });
    core.storage.kv.put<StoredLine>(LINE_KEY, {
      ...line,
      before: forgotten(line.before),
      after: forgotten(line.after),
    });
  }
  core.save();
}

function sweepBy(core: Core, atMs: number): void {
  if ((core.state.guardSweepAtMs ?? Number.POSITIVE_INFINITY) <= atMs) return;
  core.state.guardSweepAtMs = atMs;
  core.save();
}
