import * as z from "zod";
import type { Caller } from "../../../protocol/caller.ts";
import { BatonError } from "../../../protocol/errors.ts";
import { INPUT_MAX_CHARS, KIB, MIB, SECOND_MS, TEXT_FRAME_MAX_BYTES } from "../../../protocol/limits.ts";
import { parse, parseJson } from "../../../protocol/parse.ts";
import { BINARY_INPUT_HEADER_BYTES, ClientFrame, type Take } from "../../../protocol/terminal-frames.ts";
import { verifyToken } from "../../../protocol/tokens.ts";
import { endClaim } from "../claims.ts";
import { liveClaim, namesClaim, staleError } from "../control.ts";
import type { Core } from "../core.ts";
import { requestStop } from "../ending.ts";
import type { Process } from "../state.ts";
import { attach } from "./attach.ts";
import { requireWriter, resize, type } from "./input.ts";
import { dismiss } from "./leaving.ts";
import { claimOf, promote, renewLease, takeClaim } from "./roles.ts";
import type { Seated, Viewer } from "./viewer.ts";

type Data = string | ArrayBuffer;

const BACKLOG_MAX_BYTES = 2 * MIB;
// What a frame costs to keep, beside its own length.
const FRAME_OVERHEAD_BYTES = KIB / 16;
const TANGLE_FRAMES = new Set<unknown>(["init", "input", "resize", "renew", "close"]);
const KNOWN_FRAMES = new Set<unknown>(ClientFrame.options.map(({ shape }) => shape.type.value));
const AnyJson = z.unknown();
const encoder = new TextEncoder();

/** Serves a socket's frames strictly in order, although some of them must wait. */
export function receiveFromViewer(core: Core, viewer: Viewer, data: Data): void | Promise<void> {
  const { backlog } = viewer;
  if (!backlog) {
    const waiting = serve(core, viewer, data);
    return waiting && drain(core, viewer, waiting);
  }
  backlog.bytes += (typeof data === "string" ? data.length : data.byteLength) + FRAME_OVERHEAD_BYTES;
  backlog.frames.push(data);
  if (backlog.bytes <= BACKLOG_MAX_BYTES) return;
  dismiss(
    core,
    viewer,
    new BatonError("QUOTA_EXCEEDED", "Too much was sent before the sandbox could take it. None of it was typed."),
  );
}

async function drain(core: Core, viewer: Viewer, waiting: Promise<void>): Promise<void> {
  const backlog = { frames: [], bytes: 0 };
  viewer.backlog = backlog;
  try {
    await waiting;
    for (const data of backlog.frames) {
      const next = viewer.record.closed ? undefined : serve(core, viewer, data);
      if (next !== undefined) await next;
    }
  } finally {
    viewer.backlog = undefined;
  }
}

/** A bad frame is answered with an error. Only before `ready` does it also cost the socket. */
function serve(core: Core, viewer: Viewer, data: Data): undefined | Promise<void> {
  const refuse = (error: unknown): void => {
    if (!(error instanceof BatonError)) {
      dismiss(core, viewer, new BatonError("INTERNAL_ERROR", "The gateway failed. Attach again."));
      throw error;
    }
    if (viewer.isSeated()) viewer.send({ type: "error", ...error.failure });
    else
      dismiss(core, viewer, error.code === "VALIDATION_ERROR" ? new BatonError("INIT_FAILED", error.message) : error);
  };
  try {
    const waiting = viewer.isSeated() ? serveSeated(core, viewer, data) : serveFirst(core, viewer, data);
    return waiting instanceof Promise ? waiting.catch(refuse) : undefined;
  } catch (error) {
    refuse(error);
    return undefined;
  }
}

function read(viewer: Viewer, text: string): ClientFrame | undefined {
  if (text.length > TEXT_FRAME_MAX_BYTES)
    throw new BatonError("PAYLOAD_TOO_LARGE", "A text frame holds at most 1 MiB.");
  const frame = parseJson(AnyJson, text, "frame");
  const type = (frame as { type?: unknown } | null)?.type;
  if ((viewer.extended ? KNOWN_FRAMES : TANGLE_FRAMES).has(type)) return parse(ClientFrame, frame, "frame");
  if (viewer.extended && typeof type === "string") return undefined;
  throw new BatonError("VALIDATION_ERROR", `type: must be one of ${[...TANGLE_FRAMES].join(", ")}.`);
}

function serveFirst(core: Core, viewer: Viewer, data: Data): void | Promise<void> {
  const frame = typeof data === "string" ? read(viewer, data) : { type: "binary" as const };
  if (!frame) return;
  if (frame.type !== "init") throw new BatonError("INIT_FAILED", "The first frame must be init.");
  viewer.stopInitTimer();
  return attach(core, viewer, frame);
}

function serveSeated(core: Core, viewer: Seated, data: Data): void | Promise<void> {
  if (typeof data !== "string") return typeBinary(core, viewer, data);
  const frame = read(viewer, data);
  switch (frame?.type) {
    case "input":
      return type(core, viewer, encoder.encode(frame.data), (viewer.extended && frame.seq) || 0);
    case "ack":
      return core.fanout.acknowledged(viewer, frame.bytes);
    case "resize":
      return resize(core, viewer, frame);
    case "renew":
      return viewer.send({
        type: "renewed",
        sessionId: core.state.address.sessionId,
        control: renewLease(core, viewer),
      });
    case "close":
      requireWriter(core, viewer);
      return requestStop(core, viewer.caller, "closed");
    case "take":
      return take(core, viewer, frame);
    case "release":
      if (claimOf(core, viewer)) endClaim(core, "released", viewer.caller);
      return;
    case "token":
      return refreshToken(core, viewer, frame.token);
    case "init":
      throw new BatonError("INVALID_STATE", "This socket is already attached.");
  }
}

function typeBinary(core: Core, viewer: Seated, data: ArrayBuffer): void | Promise<void> {
  if (!viewer.extended)
    throw new BatonError("VALIDATION_ERROR", "Send input as a JSON text frame. Binary input needs baton.v1.");
  const length = data.byteLength - BINARY_INPUT_HEADER_BYTES;
  if (length < 0 || length > INPUT_MAX_CHARS) {
    throw new BatonError("VALIDATION_ERROR", `Binary input is a 4-byte number and at most ${INPUT_MAX_CHARS} bytes.`);
  }
  return type(core, viewer, new Uint8Array(data, BINARY_INPUT_HEADER_BYTES), new DataView(data).getUint32(0));
}

async function take(core: Core, viewer: Seated, frame: Take): Promise<void> {
  const control = await takeClaim(core, viewer, core.state.process as Process, frame);
  if (!control) return;
  const held = liveClaim(core.state.control, Date.now());
  if (!held || !namesClaim(control, held)) throw staleError(core.state.control, "superseded");
  if (viewer.isSeated()) promote(core, viewer, held);
}

/** Swaps the socket's token for a newer one with the same rights. A claim that it holds then goes with the new token. */
async function refreshToken(core: Core, viewer: Seated, text: string): Promise<void> {
  const fresh = await verifyToken(core.env, text);
  core.admit(fresh);
  const identity = ({ access, accountId, token }: Caller): string =>
    JSON.stringify([access, accountId, token?.sandboxId, token?.sessionId, token?.subject, !!token?.guard]);
  if (identity(fresh) !== identity(viewer.caller)) {
    throw new BatonError(
      "FORBIDDEN",
      "A socket takes only a token for the same session, subject and access as its first.",
    );
  }
  if (!viewer.isSeated()) return;
  const held = claimOf(core, viewer);
  if (held && held.caller.token?.id === viewer.caller.token?.id) {
    held.caller = fresh;
    core.save();
  }
  core.roster.moving(viewer);
  viewer.record.caller = fresh;
  viewer.notify({ type: "refreshed", expiresAt: Math.floor(fresh.token.expiresAtMs / SECOND_MS) });
}
