import type { AgentState } from "../../../protocol/interactive.ts";
import { LEDGER_RETENTION_MS } from "../../../protocol/limits.ts";
import type { LoggedEvent } from "../../../protocol/run-events.ts";
import { textHead } from "../../../protocol/run-limits.ts";
import type { RunEnd } from "../../../protocol/run-link.ts";
import type { Core } from "../core.ts";
import { liveProcess } from "../state.ts";
import { type Headless, newHeadless } from "./headless.ts";
import type { StoredQuestion } from "./questions.ts";
import type { Excerpt, RunRecord } from "./store.ts";

const SUMMARY_QUESTION_MAX_CHARS = 500;

export function headlessOf({ state }: Core): Headless {
  state.headless ??= newHeadless();
  return state.headless;
}

export function excerpt(whole: string): Excerpt {
  const text = textHead(whole);
  return text === whole ? { text } : { text, truncated: true };
}

/** Brings the session's state into line with its runs, saves it, and tells their readers. */
export function saveRuns(core: Core): void {
  const { state, runs } = core;
  const headless = headlessOf(core);
  headless.busy = runs.store.live.length > 0;
  const [latest] = runs.store.newest(1);
  if (latest) {
    const active = runs.store.live.find(({ phase }) => phase !== "admitting");
    const shown = active ?? latest;
    headless.info = {
      id: state.address.sessionId,
      status: shown.end?.status ?? (shown.phase === "running" ? "running" : "queued"),
      latestExecutionId: latest.ref.executionId,
      ...(active && { activeExecutionId: active.ref.executionId }),
      runControlRef: shown.ref,
    };
    headless.listing = {
      state: listedState(shown.end),
      harness: shown.harness,
      agent: active && agentState(runs.questions.inState("open")),
      afterIncarnationId: active ? state.process?.incarnationId : headless.listing?.afterIncarnationId,
    };
  }
  if (!headless.busy && !liveProcess(state)) core.ledger.endEpoch(Date.now());
  core.save();
  runs.feeds.publish();
}

function listedState(end: RunEnd | undefined): "running" | "exited" | "stopped" | "lost" {
  if (!end) return "running";
  if (end.status === "cancelled") return "stopped";
  return end.error?.code === "EXECUTION_INTERRUPTED" ? "lost" : "exited";
}

const agentState = ([first]: StoredQuestion[]): AgentState =>
  first
    ? { state: "blocked", question: textHead(first.request.title, SUMMARY_QUESTION_MAX_CHARS) }
    : { state: "working" };

/** Writes the admission receipt. The caller saves. */
export function admitted(core: Core, run: RunRecord): void {
  const { runs } = core;
  const { ref, caller, harness, contentDigest } = run;
  runs.store.update(run, { phase: "queued" });
  runs.log.append(run, [{ type: "execution.started", data: { runControlRef: ref } }]);
  runs.setBackend("last", runs.backend("offered") ?? runs.backend("last"));
  core.log("run.admitted", caller, { executionId: ref.executionId, harness, requestDigest: contentDigest });
  // A run can end in the same turn, and must still take the session over from an earlier terminal.
  headlessOf(core).listing = { state: "running", afterIncarnationId: core.state.process?.incarnationId };
}

export function withdraw(core: Core, question: StoredQuestion, reason: string): LoggedEvent {
  const { id, binding } = question.request;
  core.runs.questions.update(question, { state: "withdrawn" });
  core.log("interaction.withdrawn", undefined, { executionId: binding.executionId, interactionId: id });
  return { type: "interaction.cancel", data: { id, reason } };
}

export function purgeAfter({ state }: Core, endedAtMs: number): void {
  state.purgeAtMs = Math.min(state.purgeAtMs ?? Number.POSITIVE_INFINITY, endedAtMs + LEDGER_RETENTION_MS);
}

/** Closes a run's log with its last events. The caller saves. */
export function endRun(core: Core, run: RunRecord, { status, error, usage, exitCode }: RunEnd): void {
  const { store, log, questions } = core.runs;
  if (run.phase === "admitting") admitted(core, run);
  const own = ({ runNumber }: StoredQuestion): boolean => runNumber === run.number;
  for (const owed of questions.inState("pending").filter(own)) questions.update(owed, { state: "backend_lost" });
  const unanswered = questions.inState("open").filter(own);

  const success = status === "completed";
  const answer = excerpt(log.leadingText(run));
  const { text, truncated } = answer;
  const eventCount = log.append(run, [
    ...unanswered.map((question) => withdraw(core, question, "The run ended.")),
    { type: "status", data: { status } },
    { type: "result", data: { finalText: text, response: text, truncated, success, usage, exitCode } },
    ...(error ? [{ type: "error", data: error } as const] : []),
    { type: "done", data: { status, success, message: error?.message } },
  ]);
  store.update(run, { phase: "ended", end: { status, error, usage, exitCode, atMs: Date.now(), eventCount } }, answer);
  purgeAfter(core, Date.now());
  core.log("run.ended", undefined, { executionId: run.ref.executionId, status, code: error?.code, eventCount });
}
