import type { Caller } from "../../protocol/caller.ts";
import { BatonError } from "../../protocol/errors.ts";
import { isoTime } from "../../protocol/fields.ts";
import type { Control } from "../../protocol/interactive.ts";

export type ClaimEnd = "released" | "expired" | "revoked" | "exited";

export type Claim = {
  control: Control;
  leaseMs: number;
  expiresAtMs: number;
  /** Revoking this caller releases the claim. */
  caller: Caller;
  ended?: ClaimEnd;
};

// The generation outlives the claim. Were it reset, delayed input could match a later holder's number.
export type ControlState = { generation: number; claim?: Claim };

export type Grant = { refDigest: string; holderId: string; leaseId: string; leaseMs: number; caller: Caller };

export function grant(state: ControlState, terms: Grant, nowMs: number): Required<ControlState> {
  const { refDigest, holderId, leaseId, leaseMs, caller } = terms;
  const generation = state.generation + 1;
  const expiresAtMs = nowMs + leaseMs;
  const control = { refDigest, generation, leaseId, holderId, expiresAt: isoTime(expiresAtMs) };
  return { generation, claim: { control, leaseMs, expiresAtMs, caller } };
}

export function renew(claim: Claim, nowMs: number): Claim {
  const expiresAtMs = nowMs + claim.leaseMs;
  return { ...claim, expiresAtMs, control: { ...claim.control, expiresAt: isoTime(expiresAtMs) } };
}

export const liveClaim = ({ claim }: ControlState, nowMs: number): Claim | undefined =>
  claim && !claim.ended && nowMs < claim.expiresAtMs ? claim : undefined;

export const namesClaim = (given: Control, { control }: Claim): boolean =>
  given.refDigest === control.refDigest &&
  given.generation === control.generation &&
  given.leaseId === control.leaseId &&
  given.holderId === control.holderId;

/** Why a control gives no right to write, if it gives none. */
export function staleness(state: ControlState, given: Control, nowMs: number): ClaimEnd | "superseded" | undefined {
  const { claim } = state;
  if (!claim || !namesClaim(given, claim)) return "superseded";
  if (claim.ended && claim.ended !== "released") return claim.ended;
  if (nowMs >= claim.expiresAtMs || nowMs >= Date.parse(given.expiresAt)) return "expired";
  return claim.ended;
}

export function staleError(state: ControlState, reason: ClaimEnd | "superseded"): BatonError {
  const cause = {
    superseded: "This is not the session's newest claim.",
    released: "This claim was released.",
    expired: "This claim's lease has expired.",
    revoked: "The credential that took this claim was revoked.",
    exited: "The process that this claim was for has ended.",
  }[reason];
  return new BatonError(
    "STALE_STATE",
    `${cause} Claim control again, at generation ${state.generation}, before writing.`,
  );
}

export function requireControl(state: ControlState, given: Control, nowMs: number): void {
  const reason = staleness(state, given, nowMs);
  if (reason) throw staleError(state, reason);
}

/** Clients release when they detach and stop afterwards, so a stop takes the newest claim even if it was released. */
export function requireControlToStop(state: ControlState, given: Control, nowMs: number): void {
  const reason = staleness(state, given, nowMs);
  if (reason && reason !== "released") throw staleError(state, reason);
}

/** Who took a claim, as far as replaying it goes. */
export type Claimant = { tokenId?: string; subject?: string };

/** A replay hands out the lease id, and operation ids can be guessed. Two tokens with no subject are strangers. */
export function mayReplayClaim(claimant: Claimant, { access, token }: Caller): boolean {
  if (!token || access === "connection") return true;
  return token.id === claimant.tokenId || (token.subject !== undefined && token.subject === claimant.subject);
}
