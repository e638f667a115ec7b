import type { Caller } from "../../protocol/caller.ts";
import { BatonError } from "../../protocol/errors.ts";
import { isoTime } from "../../protocol/fields.ts";
import type { StartAnswer, StartRequest, Status } from "../../protocol/interactive.ts";
import { DEFAULT_SIZE, REDIAL_GRACE_MS } from "../../protocol/limits.ts";
import { streamUrl } from "../../protocol/terminals.ts";
import type { ControlCommand } from "./claims.ts";
import { requireControl } from "./control.ts";
import type { Core } from "./core.ts";
import { guardWrite } from "./guard/guard.ts";
import { type Launch, launch, startAbandoned } from "./launch.ts";
import { linked, noteOffline } from "./linking.ts";
import { type Performed, perform, performOnce, timeToBegin } from "./operations.ts";
import type { Launched } from "./starts.ts";
import { liveProcess, pendingStart } from "./state.ts";
import { noInteractiveSession, requireIncarnation, requireRunning } from "./target.ts";

export type OperationCommand = ControlCommand & { operationId: string; requestDigest: string };

export async function start(
  core: Core,
  caller: Caller,
  request: StartRequest & { record?: boolean },
): Promise<StartAnswer> {
  const { cwd, record, cols = DEFAULT_SIZE.cols, rows = DEFAULT_SIZE.rows, ...fields } = request;
  const { run, profile } = request;
  const wanted: Launch = {
    plan: { kind: "interactive", run, harness: profile.harness },
    action: { launch: { kind: "harness", ...fields }, cwd, cols, rows, record },
  };
  const launched = await launch(core, caller, wanted, () => {
    const earlier = core.starts.byRequest(run.requestDigest);
    if (earlier?.state === "abandoned") throw startAbandoned();
    if (earlier) return earlier;
    const starting = pendingStart(core.state)?.plan;
    const isThisStart = starting?.kind === "interactive" && starting.run.requestDigest === run.requestDigest;
    if (!liveProcess(core.state) && (!starting || isThisStart)) return undefined;
    throw new BatonError("CONFLICT", "This session already has a live process. Stop it, or use another session id.");
  });
  const { ref, control } = launched;
  const ended = exitedStatus(launched);
  return ended ? { ...ended, control } : { state: "running", ref, control, streamUrl: streamUrl(run.sessionId) };
}

const exitedStatus = ({ ref, end }: Launched): Extract<Status, { state: "exited" }> | undefined =>
  end && { state: "exited", ref, endedAt: isoTime(end.atMs), ...end.exit };

export function status(core: Core, incarnationId: string | undefined): Status {
  const { state } = core;
  const launched = core.starts.launched(incarnationId ?? state.process?.incarnationId ?? "");
  if (!launched) throw noInteractiveSession();
  const { ref } = launched;
  const ended = exitedStatus(launched);
  if (ended) return ended;
  if (!linked(core)) noteOffline(core);
  const { offlineSinceMs = Number.POSITIVE_INFINITY } = state;
  if (Date.now() - offlineSinceMs <= REDIAL_GRACE_MS) return { state: "running", ref };
  const message = `The sidecar has been unreachable since ${isoTime(offlineSinceMs)}. The process may still be running.`;
  return { state: "unknown", ref, message, retryable: true };
}

/** The checks on every write to an interactive process, in the order of the protocol. */
export function requireWrite(
  core: Core,
  { refDigest, control }: ControlCommand,
): { incarnationId: string; generation: number } {
  const { incarnationId } = requireRunning(requireIncarnation(core.state, refDigest));
  requireControl(core.state.control, control, Date.now());
  core.requireUnpaused();
  return { incarnationId, generation: control.generation };
}

export function prompt(
  core: Core,
  caller: Caller,
  command: OperationCommand & { prompt: string },
): Promise<Performed<object>> {
  const deadlineMs = Date.now() + core.settings.BATON_SEND_DEADLINE_MS;
  return perform(core, { key: command.operationId, digest: command.requestDigest, caller, deadlineMs }, () => {
    const target = requireWrite(core, command);
    core.ledger.requireRoom();
    const input = { prompt: command.prompt };
    guardWrite(core, caller, { operationId: command.operationId, incarnationId: target.incarnationId, input });
    return { action: { kind: "prompt", ...target, text: command.prompt, deadlineMs: timeToBegin(deadlineMs) } };
  });
}

export function clearDraft(core: Core, caller: Caller, command: ControlCommand): Promise<void> {
  const deadlineMs = Date.now() + core.settings.BATON_SEND_DEADLINE_MS;
  return performOnce(core, { caller, deadlineMs }, () => ({ kind: "clear-draft", ...requireWrite(core, command) }));
}
