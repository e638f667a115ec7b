import { mayWrite } from "../../../protocol/caller.ts";
import { BatonError } from "../../../protocol/errors.ts";
import type { Control } from "../../../protocol/interactive.ts";
import { DAY_MS, HOUR_MS, INIT_DEADLINE_MS, MINUTE_MS } from "../../../protocol/limits.ts";
import type { SessionUpgrade } from "../../../protocol/objects.ts";
import type { InitFrame } from "../../../protocol/terminal-frames.ts";
import { type Claim, staleError, staleness } from "../control.ts";
import type { Core } from "../core.ts";
import { Later } from "../later.ts";
import { requireLinkTo } from "../linking.ts";
import { openPlain, trackDetachment } from "../plain.ts";
import { type Process, pendingStart } from "../state.ts";
import { staleRef } from "../target.ts";
import { randomId } from "./fanout.ts";
import { dismiss, leave } from "./leaving.ts";
import { readOnly, resumeWriter, takeClaim } from "./roles.ts";
import type { Seated, Viewer } from "./viewer.ts";

// An interactive process never ends for want of viewers, but one client stops writing after this much silence.
const INTERACTIVE_DETACH_MS = 12 * HOUR_MS;
// Reporting an attach is work that its repaint should not queue behind.
const REPORT_AFTER_REPAINT_MS = 20;
const TANGLE_DETACH_MS = 5 * MINUTE_MS;

export function acceptViewer(
  core: Core,
  socket: WebSocket,
  { caller, protocol }: SessionUpgrade & { kind: "viewer" },
): void {
  core.admit(caller);
  const { BATON_MAX_VIEWERS } = core.settings;
  if (core.roster.size >= BATON_MAX_VIEWERS) {
    throw new BatonError("QUOTA_EXCEEDED", `This session already has ${BATON_MAX_VIEWERS} sockets. Close one first.`);
  }
  const viewer = core.roster.accept(socket, { id: randomId(), protocol, caller, sentBytes: 0, ackedBytes: 0 });
  viewer.initTimer = setTimeout(() => {
    dismiss(core, viewer, new BatonError("INIT_FAILED", "No init frame came. Send one as soon as the socket opens."));
  }, INIT_DEADLINE_MS);
}

/** Serves `init`: finds or spawns the process, settles the socket's role, and starts its output. */
export async function attach(core: Core, viewer: Viewer, frame: InitFrame): Promise<void> {
  const { caller } = viewer;
  const init = viewer.extended ? frame : withoutExtensions(frame);
  if (!mayWrite(caller) && init.control) throw readOnly();
  const writes = mayWrite(caller) && !init.observe;
  const detachTimeoutMs = init.detachTimeoutMs ?? (viewer.extended ? DAY_MS : TANGLE_DETACH_MS);
  const { process, spawned } = await findProcess(core, viewer, init, writes ? detachTimeoutMs : undefined);
  const wantsTail = spawned || init.resume !== undefined;
  await requireLinkTo(core, process);
  const taken = init.take && !process.end ? await takeClaim(core, viewer, process, init.take) : undefined;

  core.admit(caller);
  if (viewer.record.closed) return;
  // Once another start is on its way, a catch-up would come from the new process.
  const hasTail = core.link.incarnationId === process.incarnationId && !pendingStart(core.state);
  if (process.end && !(wantsTail && hasTail)) throw ended(process);
  const held = process.plan.kind === "interactive" && !process.end ? claimFor(core, init, writes, taken) : undefined;
  if (process.plan.kind === "plain" && init.control) throw staleRef();
  const isWriter = process.plan.kind === "plain" ? writes : held !== undefined;
  if (process.plan.kind === "plain" && isWriter) process.plan.detachTimeoutMs = detachTimeoutMs;

  // A writer's last socket may still look open, and frames delayed on it must not be typed after this one's.
  const previous = init.writer && core.roster.byWriter(init.writer.id);
  if (previous) leave(core, previous, "replaced");
  const seated = seat(core, viewer, init, isWriter);
  const { sessionId } = core.state.address;
  const { incarnationId, plan } = process;
  const { role } = seated.record.seat;
  viewer.send({
    type: "ready",
    connectionId: sessionId,
    sessionId,
    restored: !spawned,
    detachTimeoutMs: plan.kind === "plain" ? plan.detachTimeoutMs : INTERACTIVE_DETACH_MS,
    ...(viewer.extended && { incarnationId, kind: plan.kind, role, control: held?.control, leaseMs: held?.leaseMs }),
  });
  viewer.notify(core.roster.presence());
  if (process.agent) viewer.notify({ type: "agent", ...process.agent });
  resumeWriter(core, seated);
  core.fanout.join(seated, spawned ? 0 : init.resume?.offset);
  // A commit holds the thread, so the request for a catch-up leaves first and the sidecar paints meanwhile.
  viewer.recording = new Later(() => {
    core.reporter.changed(REPORT_AFTER_REPAINT_MS);
    core.log("viewer.attach", caller, { incarnationId, role, generation: held?.control.generation });
    core.saveSoon();
    trackDetachment(core);
  });
  viewer.recording.request(0);
}

function withoutExtensions({
  observe,
  take,
  keepSize,
  resume,
  writer,
  detachTimeoutMs,
  ...init
}: InitFrame): InitFrame {
  return init;
}

/** The process that an `init` is for. Only a socket that is given a `detachTimeoutMs` may spawn one. */
async function findProcess(
  core: Core,
  viewer: Viewer,
  init: InitFrame,
  detachTimeoutMs: number | undefined,
): ReturnType<typeof openPlain> {
  const { cols, rows, env, writer } = init;
  const named = init.incarnationId ?? init.resume?.incarnationId;
  const isOwn = ({ plan }: Process): boolean =>
    !!writer && !init.resume && plan.kind === "plain" && plan.spawnerId === writer.id;
  const { process } = core.state;
  // A writer whose socket died before `ready` cannot name what it spawned, and must not spawn it again.
  if (process && isOwn(process) && named === undefined) return { process, spawned: true };
  const watchesInteractive = writer && process?.plan.kind === "interactive";
  if (detachTimeoutMs === undefined || named !== undefined || init.take || watchesInteractive) {
    return { process: requireProcess(core, named), spawned: false };
  }
  const command = init.command || undefined;
  const opened = await openPlain(core, viewer.caller, {
    plan: { kind: "plain", command, detachTimeoutMs, spawnerId: writer?.id },
    action: {
      launch: { kind: "plain", command },
      cwd: init.cwd || undefined,
      env,
      cols,
      rows,
      pacer: viewer.record.id,
    },
  });
  return { ...opened, spawned: opened.spawned || isOwn(opened.process) };
}

function requireProcess({ state: { process } }: Core, incarnationId: string | undefined): Process {
  if (!process)
    throw new BatonError("NOT_FOUND", "Nothing runs in this session, and this socket cannot start anything.");
  if (incarnationId !== undefined && incarnationId !== process.incarnationId) throw staleRef();
  return process;
}

function ended({ end }: Process): BatonError {
  const { reason, exitCode, exitSignal } = end?.exit ?? {};
  const how = exitSignal ?? (exitCode === undefined ? reason : `exit code ${exitCode}`);
  return new BatonError("EXPIRED", `The process has ended (${how}). Start a new one.`);
}

/** The claim that a socket on an interactive process is bound to, or none if it will only watch. */
function claimFor({ state }: Core, init: InitFrame, writes: boolean, taken: Control | undefined): Claim | undefined {
  const given = taken ?? init.control;
  if (!given && (!writes || init.writer)) return undefined;
  if (!given) throw new BatonError("INIT_FAILED", "An interactive session takes control, take or observe in init.");
  const reason = staleness(state.control, given, Date.now());
  if (!reason) return state.control.claim;
  if (taken || init.observe) return undefined;
  throw staleError(state.control, reason);
}

function seat(core: Core, viewer: Viewer, { cols, rows, writer, keepSize }: InitFrame, isWriter: boolean): Seated {
  viewer.record.writer = writer;
  viewer.record.seat = {
    role: isWriter ? "writer" : "observer",
    generation: core.state.control.generation,
    feed: { state: "waiting" },
    activeAtMs: Date.now(),
    size: isWriter && !keepSize ? { cols, rows } : undefined,
  };
  core.roster.seat(viewer as Seated);
  return viewer as Seated;
}
