import type { Caller } from "../../protocol/caller.ts";
import type { Exit } from "../../protocol/interactive.ts";
import { dispatch } from "./attempts.ts";
import type { Core } from "./core.ts";
import { linked } from "./linking.ts";
import { liveProcess } from "./state.ts";

export function endProcess(core: Core, exit: Exit): void {
  const { state } = core;
  const process = liveProcess(state);
  if (!process) return;
  const nowMs = Date.now();
  process.end = { exit, atMs: nowMs };
  process.lastActivityAtMs = nowMs;
  state.offlineSinceMs = undefined;
  if (state.control.claim) state.control.claim.ended ??= "exited";
  core.starts.end(process.incarnationId, process.end);
  core.ledger.endEpoch(nowMs);
  core.typing.endAll();
  core.agent.record();
  core.log("session.exit", undefined, { incarnationId: process.incarnationId, ...exit });
  core.save();
  core.fanout.processEnded();
  // Even a busy session reports this at once: a list must not show it running, and its place is free.
  void core.reporter.flush();
}

/** Ends the process with no claim: now if the sidecar is linked, and otherwise when it next is. */
export function requestStop(core: Core, caller: Caller | undefined, cause: string): void {
  const process = liveProcess(core.state);
  if (!process || process.stopRequested) return;
  process.stopRequested = true;
  core.log("session.stop_requested", caller, { incarnationId: process.incarnationId, cause });
  core.save();
  sendOwedStop(core);
}

export function sendOwedStop(core: Core): void {
  const process = liveProcess(core.state);
  if (!process?.stopRequested || !linked(core)) return;
  dispatch(core, { kind: "stop" }, { kind: "stop", incarnationId: process.incarnationId });
}

/** As `requestStop`, and then waits for the end for as long as the sidecar is there and the close deadline allows. */
export async function stopAndWait(
  core: Core,
  caller: Caller,
  cause: string,
): Promise<"stopped" | "stop_requested" | "not_live"> {
  const process = liveProcess(core.state);
  if (!process) return "not_live";
  requestStop(core, caller, cause);
  await core.waiters.until(core.settings.BATON_CLOSE_DEADLINE_MS, () => !!process.end || !core.link.online);
  return process.end ? "stopped" : "stop_requested";
}
