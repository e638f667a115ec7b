import type { Caller } from "../../../protocol/caller.ts";
import { digest } from "../../../protocol/digest.ts";
import { BatonError } from "../../../protocol/errors.ts";
import { noSuchRun } from "../../../protocol/run-limits.ts";
import type { CancelAck, CancelRequest } from "../../../protocol/runs.ts";
import type { Core } from "../core.ts";
import { linked } from "../linking.ts";
import { perform } from "../operations.ts";
import { readmit } from "../readmit.ts";
import { saveRuns } from "./progress.ts";
import type { RunRecord } from "./store.ts";

/** Without an effect, the cancel is stored and its answer is still being waited for. */
type Cancelled = { effect?: CancelAck["effect"] };

/** Ends a run: now if the sidecar is linked, and otherwise when it next is. */
export function requestCancel(core: Core, run: RunRecord, caller: Caller | undefined, cause: string): void {
  if (run.end || run.cancelRequested) return;
  core.runs.store.update(run, { cancelRequested: true });
  core.log("run.cancel_requested", caller, { executionId: run.ref.executionId, cause });
  core.link.send({ type: "run-cancel", incarnationId: run.incarnationId });
}

/** Waits for as long as the sidecar is there and the close deadline allows. */
export async function awaitEnds(core: Core, runs: readonly RunRecord[]): Promise<void> {
  const over = (): boolean => !core.link.online || runs.every((run) => !core.runs.store.live.includes(run));
  if (linked(core)) await core.waiters.until(core.settings.BATON_CLOSE_DEADLINE_MS, over);
}

function requireRun(core: Core, executionId: string): RunRecord {
  const run = core.state.headless && core.runs.store.byExecution(executionId);
  if (!run) throw noSuchRun();
  return run;
}

export async function cancelRun(core: Core, caller: Caller, request: CancelRequest): Promise<CancelAck> {
  const { operationId, requestDigest, run: ref } = request;
  const operation = { key: operationId, digest: requestDigest, caller, deadlineMs: 0 };
  const { outcome, ...verdict } = await perform<Cancelled>(core, operation, () => {
    const run = requireRun(core, ref.executionId);
    if (digest(run.ref) !== digest(ref)) {
      throw new BatonError("STALE_STATE", "run: is not the ref of this execution. Send the one in its first event.");
    }
    if (run.end) return { done: { effect: "not_live" } };
    requestCancel(core, run, caller, operationId);
    return { done: {} };
  });
  const effect = outcome ? (outcome.effect ?? (await settleEffect(core, caller, request))) : "unknown";
  if (verdict.status === "accepted") saveRuns(core);
  await core.reporter.flush();
  return { operationId, requestDigest, run: ref, ...verdict, effect };
}

/** Whichever of an operation's requests stops waiting first fixes the effect for all of them. */
async function settleEffect(core: Core, caller: Caller, request: CancelRequest): Promise<CancelAck["effect"]> {
  const run = requireRun(core, request.run.executionId);
  await awaitEnds(core, [run]);
  readmit(core, caller);
  const seen = run.end ? (run.end.status === "cancelled" ? "cancelled" : "not_live") : "cancel_requested";
  const effect = core.ledger.get<Cancelled>(request.operationId)?.outcome?.effect ?? seen;
  core.ledger.settle(request.operationId, { effect });
  return effect;
}

/** Cancels one run or, if none is named, all that the session has. Says whether any was live. */
export async function interruptRuns(core: Core, caller: Caller, executionId: string | undefined): Promise<boolean> {
  if (!core.state.headless && executionId === undefined) return false;
  const runs = executionId === undefined ? core.runs.store.live : [requireRun(core, executionId)];
  const live = runs.filter(({ end }) => !end);
  // The last first, or a queued run would start as the one before it ends.
  for (const run of live.toReversed()) requestCancel(core, run, caller, "interrupt");
  await awaitEnds(core, live);
  await core.reporter.flush();
  return live.length > 0;
}
