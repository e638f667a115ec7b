import type { Caller } from "../../../protocol/caller.ts";
import { BatonError } from "../../../protocol/errors.ts";
import { isoTime } from "../../../protocol/fields.ts";
import { messageId } from "../../../protocol/run-events.ts";
import { noSuchRun } from "../../../protocol/run-limits.ts";
import type { Execution, ExecutionInfo, HeadlessSession, Message } from "../../../protocol/runs.ts";
import type { Core } from "../core.ts";
import { stopAndWait } from "../ending.ts";
import { readmit } from "../readmit.ts";
import { liveProcess, pendingStart } from "../state.ts";
import { admitRun, cedeRun } from "./admission.ts";
import { answerQuestion, openQuestions } from "./answers.ts";
import { cancelRun, interruptRuns } from "./cancels.ts";
import { newHeadless } from "./headless.ts";
import { eraseRuns } from "./hooks.ts";
import { endRun, headlessOf, saveRuns } from "./progress.ts";
import type { Backend } from "./runs.ts";
import { type Excerpt, type RunRecord, runErased } from "./store.ts";

const RUNS_LISTED = 1000;
const EXCHANGES_LISTED = 100;

const noSuchSession = (): BatonError =>
  new BatonError("NOT_FOUND", "There is no such headless session in this sandbox.");

function headlessSession({ state }: Core): HeadlessSession {
  if (!state.headless?.info) throw noSuchSession();
  return state.headless.info;
}

/** Gives an existing session as it is. */
async function createSession(core: Core, caller: Caller, backend: Backend | undefined): Promise<HeadlessSession> {
  const { state } = core;
  const headless = headlessOf(core);
  const info = headless.info ?? { id: state.address.sessionId, status: "queued" };
  if (headless.info) return info;
  headless.info = info;
  const afterIncarnationId = state.process?.incarnationId;
  headless.listing = { state: "exited", harness: backend?.profile.harness, afterIncarnationId };
  core.runs.setBackend("last", backend);
  core.log("session.created", caller, { kind: "headless" });
  core.save();
  await core.reporter.flush();
  return info;
}

/** Ends whatever the session holds and erases its runs. Its generation, starts and execution ids stay. */
async function eraseSession(core: Core, caller: Caller): Promise<void> {
  const { state, runs } = core;
  if (!state.headless?.listing && !state.headless?.busy && !state.process) throw noSuchSession();
  await Promise.all([interruptRuns(core, caller, undefined), stopAndWait(core, caller, "deleted")]);
  readmit(core, caller);
  // The sidecar may be away, or a run may have come during the wait. It learns of these when it next links.
  for (const run of runs.store.live.toReversed()) {
    core.link.send({ type: "run-cancel", incarnationId: run.incarnationId });
    endRun(core, run, { status: "cancelled" });
  }
  runs.feeds.publish();
  eraseRuns(core, runs.store.endedBy(Number.MAX_SAFE_INTEGER));
  for (const which of ["last", "offered"] as const) runs.setBackend(which, undefined);
  core.link.send({ type: "run-forget", thread: headlessOf(core).thread });
  if (!liveProcess(state) && !pendingStart(state)) {
    core.fanout.dismissAll();
    state.process = undefined;
  }
  state.headless = {
    ...newHeadless(),
    listing: { state: "stopped", afterIncarnationId: state.process?.incarnationId },
  };
  core.log("session.deleted", caller, {});
  saveRuns(core);
  await core.reporter.flush();
}

function execution({ runs }: Core, run: RunRecord): Execution {
  const { ref, end, startedAtMs } = run;
  const eventCount = end?.eventCount ?? runs.log.tail(run).lastId;
  return {
    executionId: ref.executionId,
    sessionId: ref.sessionId,
    status: end?.status ?? "active",
    startedAt: startedAtMs,
    completedAt: end?.atMs,
    eventCount,
    lastEventId: String(eventCount),
  };
}

function executions(core: Core): Execution[] {
  headlessSession(core);
  return core.runs.store.newest(RUNS_LISTED).map((run) => execution(core, run));
}

function executionInfo(core: Core, _: Caller, executionId: string): ExecutionInfo {
  if (!core.state.headless) throw noSuchRun();
  const run = core.runs.store.readable(executionId);
  return { ...execution(core, run), runControlRef: run.ref, turnId: run.turnId };
}

function endedTurn(core: Core, _: Caller, turnId: string): Execution | undefined {
  const run = core.state.headless && core.runs.store.byTurn(turnId);
  // "Not yet" would invite the caller to send the turn again.
  if (run?.phase === "erased") throw runErased();
  return run?.end && execution(core, run);
}

function message(run: RunRecord, role: Message["role"], { text, truncated }: Excerpt, atMs: number): Message {
  const { number, ref, turnId } = run;
  const about = { id: messageId(number, role), role, executionId: ref.executionId, turnId };
  return { ...about, timestamp: isoTime(atMs), parts: [{ type: "text", text }], truncated };
}

/** Oldest first. */
function messages({ state, runs }: Core): Message[] {
  return (state.headless ? runs.store.exchanges(EXCHANGES_LISTED) : [])
    .toReversed()
    .flatMap(({ run, prompt, answer }) => {
      const asked = message(run, "user", prompt, run.startedAtMs);
      return answer && run.end ? [asked, message(run, "assistant", answer, run.end.atMs)] : [asked];
    });
}

export const RUN_CALLS = {
  admitRun,
  cedeRun,
  cancelRun,
  interruptRuns,
  answerQuestion,
  openQuestions,
  headlessSession,
  createSession,
  eraseSession,
  executions,
  executionInfo,
  endedTurn,
  messages,
};
