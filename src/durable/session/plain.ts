import type { Caller } from "../../protocol/caller.ts";
import type { Size } from "../../protocol/fields.ts";
import { DAY_MS, DEFAULT_SIZE } from "../../protocol/limits.ts";
import {
  type ClosedTerminal,
  type CreatedTerminal,
  type CreateTerminalRequest,
  streamUrl,
  type TerminalInfo,
} from "../../protocol/terminals.ts";
import type { Core } from "./core.ts";
import { stopAndWait } from "./ending.ts";
import { type Launch, launch } from "./launch.ts";
import { requireLinkTo } from "./linking.ts";
import { performOnce } from "./operations.ts";
import { liveProcess, type Process, pendingStart } from "./state.ts";
import { terminalInfo } from "./summary.ts";
import { interactiveOnly, requirePlain, requireRunning, requireTty } from "./target.ts";

const RESIZE_CONFIRM_MS = 250;

/** The session's live plain terminal, spawned now if there is none. One spawned now is given even if it has ended. */
export function openPlain(core: Core, caller: Caller, wanted: Launch): Promise<{ process: Process; spawned: boolean }> {
  const { state } = core;
  const before = state.process;
  return launch(core, caller, wanted, (launchedId) => {
    const { process } = state;
    if ((pendingStart(state) ?? process)?.plan.kind === "interactive") throw interactiveOnly();
    if (!process || (process.end && process === before)) return undefined;
    return { process, spawned: process.incarnationId === launchedId };
  });
}

export async function createTerminal(
  core: Core,
  caller: Caller,
  request: CreateTerminalRequest,
): Promise<CreatedTerminal> {
  const { name, shell, cwd, record, cols = DEFAULT_SIZE.cols, rows = DEFAULT_SIZE.rows } = request;
  const { process } = await openPlain(core, caller, {
    plan: { kind: "plain", name, detachTimeoutMs: DAY_MS },
    action: { launch: { kind: "plain", shell: shell || undefined }, cwd: cwd || undefined, cols, rows, record },
  });
  const { sessionId } = core.state.address;
  return { sessionId, shell: process.shell, cwd: process.cwd, streamUrl: streamUrl(sessionId) };
}

/** The checks on every write to a plain terminal. */
export function requirePlainWrite(core: Core): { incarnationId: string; generation: number } {
  const process = requireRunning(requirePlain(core.state));
  core.requireUnpaused();
  if (process.detachedAtMs !== undefined) process.detachedAtMs = Date.now();
  return { incarnationId: process.incarnationId, generation: core.state.control.generation };
}

export function typeInTerminal(core: Core, caller: Caller, data: string): Promise<void> {
  const deadlineMs = Date.now() + core.settings.BATON_SEND_DEADLINE_MS;
  const before = requirePlain(core.state);
  return performOnce(core, { caller, deadlineMs }, () => {
    // While this waited for a link, another terminal may have taken the id.
    requireRunning(before);
    return { kind: "input", ...requirePlainWrite(core), data };
  });
}

export async function resizeTerminal(core: Core, caller: Caller, size: Size): Promise<TerminalInfo> {
  const process = requireTty(requireRunning(requirePlain(core.state)));
  await requireLinkTo(core, process);
  core.admit(caller);
  requireRunning(process);
  core.link.send({ type: "resize", generation: core.state.control.generation, ...size });
  await core.waiters.until(RESIZE_CONFIRM_MS, () => process.cols === size.cols && process.rows === size.rows);
  await core.reporter.flush();
  return terminalInfo(core.state, process, core.roster.seated.length, Date.now());
}

export async function closeTerminal(core: Core, caller: Caller): Promise<ClosedTerminal> {
  requirePlain(core.state);
  const effect = await stopAndWait(core, caller, "deleted");
  await core.reporter.flush();
  return { sessionId: core.state.address.sessionId, effect };
}

/** Starts or stops the clock that ends a plain terminal with no socket. */
export function trackDetachment(core: Core): void {
  const process = liveProcess(core.state);
  if (process?.plan.kind !== "plain") return;
  const detached = core.roster.seated.length === 0;
  if (detached === (process.detachedAtMs !== undefined)) return;
  process.detachedAtMs = detached ? Date.now() : undefined;
  core.save();
}
