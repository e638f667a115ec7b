import { mayWrite } from "../../../protocol/caller.ts";
import { BatonError } from "../../../protocol/errors.ts";
import type { Size } from "../../../protocol/fields.ts";
import { MIB, REDIAL_GRACE_MS } from "../../../protocol/limits.ts";
import { encodeInput } from "../../../protocol/session-link-frames.ts";
import { expireClaim } from "../claims.ts";
import { staleError } from "../control.ts";
import type { Core } from "../core.ts";
import { linked, requireLink } from "../linking.ts";
import { liveProcess } from "../state.ts";
import { requireTty } from "../target.ts";
import { claimOf, readOnly } from "./roles.ts";
import type { Seated } from "./viewer.ts";

const LINK_QUEUE_MAX_BYTES = 4 * MIB;

export function requireWriter(core: Core, viewer: Seated): void {
  const interactive = core.state.process?.plan.kind === "interactive";
  if (interactive ? claimOf(core, viewer) : viewer.record.seat.role === "writer") return;
  if (!interactive || !mayWrite(viewer.caller)) throw readOnly();
  // The alarm that ends a lease may be late.
  expireClaim(core);
  throw staleError(core.state.control, core.state.control.claim?.ended ?? "superseded");
}

/** Forwards input, waiting for a link only if the input is unnumbered: its writer would not send it again. */
export function type(core: Core, viewer: Seated, bytes: Uint8Array, seq: number): void | Promise<void> {
  if (core.state.process?.end) return;
  requireWriter(core, viewer);
  if (seq !== 0 && !viewer.record.writer) throw new BatonError("VALIDATION_ERROR", "seq: needs a writer in init.");
  if (!linked(core)) {
    if (seq !== 0) return;
    return requireLink(core, Date.now() + REDIAL_GRACE_MS).then(() =>
      viewer.isSeated() ? type(core, viewer, bytes, seq) : undefined,
    );
  }
  const forward = (typed: Uint8Array): void =>
    core.link.send(
      encodeInput({ generation: viewer.record.seat.generation, writer: viewer.writerId, seq, bytes: typed }),
    );
  try {
    core.requireUnpaused();
    if (core.link.bufferedBytes > LINK_QUEUE_MAX_BYTES) {
      throw new BatonError(
        "QUOTA_EXCEEDED",
        "Input is coming faster than the sandbox takes it, and this was not typed.",
      );
    }
  } catch (error) {
    // The number is used up all the same, or nothing after it could be typed.
    if (seq !== 0) forward(new Uint8Array());
    throw error;
  }
  forward(bytes);
  if (bytes.length > 0) core.typing.note(viewer, bytes.length);
  core.fanout.favour(viewer);
}

export function resize(core: Core, viewer: Seated, { cols, rows }: Size): void {
  const process = liveProcess(core.state);
  if (!process) return;
  requireWriter(core, viewer);
  requireTty(process);
  const { seat } = viewer.record;
  if (linked(core)) {
    core.link.send({ type: "resize", generation: seat.generation, cols, rows });
    return;
  }
  core.roster.moving(viewer);
  seat.size = { cols, rows };
}
