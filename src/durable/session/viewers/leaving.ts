import type { BatonError } from "../../../protocol/errors.ts";
import { closeCode } from "../../../protocol/terminal-socket.ts";
import type { Core } from "../core.ts";
import { trackDetachment } from "../plain.ts";
import type { Viewer } from "./viewer.ts";

/** Closes a socket and says why. */
export function dismiss(core: Core, viewer: Viewer, error: BatonError): void {
  if (viewer.record.closed) return;
  viewer.send({ type: "error", ...error.failure });
  if (!viewer.isSeated()) core.log("refused", viewer.caller, { route: "terminal socket", code: error.code });
  remove(core, viewer, { code: closeCode(viewer.record.protocol, error.code), reason: error.code, dropped: false });
}

/** A socket is gone. Its claim, if it had one, stays. */
export function leave(core: Core, viewer: Viewer, how: "left" | "dropped" | "replaced"): void {
  remove(core, viewer, { code: 1000, reason: how, dropped: how !== "left" });
}

function remove(core: Core, viewer: Viewer, close: { code: number; reason: string; dropped: boolean }): void {
  const seated = viewer.isSeated() ? viewer : undefined;
  core.roster.remove(viewer, close.code, close.reason);
  if (!seated) return;
  core.typing.end(seated);
  core.fanout.left(seated, close.dropped);
  core.log("viewer.detach", seated.caller, { role: seated.record.seat.role, cause: close.reason });
  core.saveSoon();
  trackDetachment(core);
}
