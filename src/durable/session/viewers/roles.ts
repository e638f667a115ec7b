import { mayWrite } from "../../../protocol/caller.ts";
import { digest } from "../../../protocol/digest.ts";
import { BatonError } from "../../../protocol/errors.ts";
import type { Control } from "../../../protocol/interactive.ts";
import type { Take } from "../../../protocol/terminal-frames.ts";
import { claim } from "../claims.ts";
import { type Claim, type ClaimEnd, liveClaim, renew, staleError } from "../control.ts";
import type { Core } from "../core.ts";
import { requireLinkTo } from "../linking.ts";
import type { Process } from "../state.ts";
import { dismiss } from "./leaving.ts";
import type { Seated, Viewer } from "./viewer.ts";

export const readOnly = (): BatonError =>
  new BatonError("OBSERVER_READ_ONLY", "This socket only watches. It cannot spawn, type, resize or take control.");

/** The claim that a socket is bound to, if it is still the session's. */
export function claimOf({ state }: Core, { record: { seat } }: Seated): Claim | undefined {
  const held = seat.role === "writer" ? liveClaim(state.control, Date.now()) : undefined;
  return held?.control.generation === seat.generation ? held : undefined;
}

/** Under baton.v1 a holder who has lost the claim watches on. Under the older protocol its socket is closed. */
export function demoteStaleWriters(core: Core, reason: Exclude<ClaimEnd, "exited"> | "superseded"): void {
  for (const viewer of core.roster.seated) {
    if (viewer.record.seat.role !== "writer" || claimOf(core, viewer)) continue;
    if (!viewer.extended) {
      dismiss(core, viewer, staleError(core.state.control, reason));
      continue;
    }
    core.roster.moving(viewer);
    viewer.record.seat.role = "observer";
    viewer.notify({ type: "role", role: "observer", reason });
    core.fanout.elect();
  }
}

/** Takes the claim for a socket, unless that closes first. A replayed one may since have passed to someone else. */
export async function takeClaim(
  core: Core,
  viewer: Viewer,
  process: Process,
  take: Take,
): Promise<Control | undefined> {
  const { caller } = viewer;
  if (!mayWrite(caller)) throw readOnly();
  const { refDigest } = process;
  if (refDigest === undefined)
    throw new BatonError("INVALID_STATE", "A plain terminal has no claim: every writer may type.");
  await requireLinkTo(core, process);
  if (viewer.record.closed) return undefined;
  const { operationId, holderId, leaseSeconds, expectedGeneration } = take;
  const fields = { operationId, holderId, expectedGeneration, refDigest };
  const verdict = await claim(core, caller, {
    ...fields,
    leaseSeconds,
    requestDigest: digest({ kind: "baton.take.v1", ...fields }),
  });
  if (verdict.control) return verdict.control;
  if (verdict.conflictReason === "generation_mismatch") throw staleError(core.state.control, "superseded");
  throw new BatonError("IDEMPOTENCY_KEY_REUSED", "operationId: was already used for something else. Use a new one.");
}

export function promote(core: Core, viewer: Seated, { control, leaseMs }: Claim): void {
  core.roster.moving(viewer);
  Object.assign(viewer.record.seat, { role: "writer", generation: control.generation });
  viewer.notify({ type: "role", role: "writer", control, leaseMs });
  resumeWriter(core, viewer);
  core.fanout.favour(viewer);
  core.roster.presenceChanged();
}

/** Tells the sidecar what it must know of a writer before that writer types on this link. */
export function resumeWriter({ link, roster }: Core, viewer: Seated): void {
  const { seat, writer } = viewer.record;
  if (seat.role !== "writer" || !link.online) return;
  if (seat.size) {
    link.send({ type: "resize", generation: seat.generation, ...seat.size });
    roster.moving(viewer);
    seat.size = undefined;
  }
  if (writer) link.send({ type: "writer", writer });
}

export function renewLease(core: Core, viewer: Seated): Control | undefined {
  const held = viewer.extended ? claimOf(core, viewer) : undefined;
  if (!held) return undefined;
  const renewed = renew(held, Date.now());
  core.state.control.claim = renewed;
  core.save();
  return renewed.control;
}
