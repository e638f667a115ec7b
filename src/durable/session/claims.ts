import type { Caller } from "../../protocol/caller.ts";
import { BatonError } from "../../protocol/errors.ts";
import type { ClaimAck, Control } from "../../protocol/interactive.ts";
import { REDIAL_GRACE_MS, SECOND_MS } from "../../protocol/limits.ts";
import {
  type Claimant,
  type ClaimEnd,
  grant,
  liveClaim,
  mayReplayClaim,
  namesClaim,
  requireControl,
} from "./control.ts";
import type { Core } from "./core.ts";
import { admit } from "./ledger.ts";
import { linked, requireLink } from "./linking.ts";
import { requireIncarnation, requireRunning } from "./target.ts";
import { demoteStaleWriters } from "./viewers/roles.ts";

type Terms = { refDigest: string; holderId: string; leaseSeconds?: number };
export type ClaimCommand = Terms & { operationId: string; requestDigest: string; expectedGeneration?: number };
export type ClaimVerdict = Omit<ClaimAck, "operationId" | "requestDigest" | "ref">;
export type ControlCommand = { refDigest: string; control: Control };

export async function claim(core: Core, caller: Caller, command: ClaimCommand): Promise<ClaimVerdict> {
  const { operationId, requestDigest, expectedGeneration } = command;
  const deadlineMs = Date.now() + REDIAL_GRACE_MS;
  for (;;) {
    core.admit(caller);
    const currentGeneration = core.state.control.generation;
    const admission = admit(core.ledger.get<Claimant & { control: Control }>(operationId), requestDigest);
    if (admission.kind === "conflict") {
      const existingRequestDigest = admission.existing;
      return { status: "conflict", conflictReason: "operation_reuse", existingRequestDigest, currentGeneration };
    }
    if (admission.kind === "replay") {
      if (mayReplayClaim(admission.outcome, caller)) return { status: "replayed", control: admission.outcome.control };
      throw new BatonError(
        "FORBIDDEN",
        "Another subject made this claim. Claim control with an operation id of your own.",
      );
    }

    requireRunning(requireIncarnation(core.state, command.refDigest));
    if (expectedGeneration !== undefined && expectedGeneration !== currentGeneration) {
      return { status: "conflict", conflictReason: "generation_mismatch", currentGeneration };
    }
    core.ledger.requireRoom();
    // A replaced copy of this object can keep running for a moment. Only the copy that can fence the sidecar may grant.
    if (!linked(core)) {
      await requireLink(core, deadlineMs);
      continue;
    }
    const control = grantClaim(core, caller, command);
    const outcome = { control, tokenId: caller.token?.id, subject: caller.token?.subject };
    core.ledger.add(operationId, { digest: requestDigest, outcome });
    core.save();
    return { status: "accepted", control };
  }
}

/** Gives the next generation to the caller. The caller saves. */
export function grantClaim(core: Core, caller: Caller, { refDigest, holderId, leaseSeconds }: Terms): Control {
  const leaseMs = (leaseSeconds ?? core.settings.BATON_LEASE_SECONDS) * SECOND_MS;
  const granted = grant(
    core.state.control,
    { refDigest, holderId, leaseId: crypto.randomUUID(), leaseMs, caller },
    Date.now(),
  );
  core.state.control = granted;
  controlMoved(core, "superseded");
  core.log("claim.granted", caller, {
    generation: granted.generation,
    holderId,
    expiresAt: granted.claim.control.expiresAt,
  });
  return granted.claim.control;
}

export function endClaim(core: Core, reason: Exclude<ClaimEnd, "exited">, caller?: Caller): void {
  const { claim: held, generation } = core.state.control;
  if (!held || held.ended) return;
  held.ended = reason;
  controlMoved(core, reason);
  core.log(`claim.${reason}`, caller ?? held.caller, { generation, holderId: held.control.holderId });
  core.save();
}

function controlMoved(core: Core, reason: Exclude<ClaimEnd, "exited"> | "superseded"): void {
  sendFence(core);
  core.typing.endAll();
  demoteStaleWriters(core, reason);
  core.roster.presenceChanged();
}

export function sendFence({ state, link }: Core): void {
  const held = liveClaim(state.control, Date.now());
  link.send({ type: "fence", generation: state.control.generation, open: !!held, holderId: held?.control.holderId });
}

export function expireClaim(core: Core): void {
  if (!liveClaim(core.state.control, Date.now())) endClaim(core, "expired");
}

export function release(core: Core, caller: Caller, { refDigest, control }: ControlCommand): { released: boolean } {
  requireIncarnation(core.state, refDigest);
  expireClaim(core);
  const held = core.state.control.claim;
  if (!held || !namesClaim(control, held)) return { released: false };
  endClaim(core, "released", caller);
  return { released: held.ended === "released" };
}

export function validate(core: Core, { refDigest, control }: ControlCommand): { valid: true } {
  requireRunning(requireIncarnation(core.state, refDigest));
  requireControl(core.state.control, control, Date.now());
  return { valid: true };
}
