import { BatonError } from "../../../protocol/errors.ts";
import { KIB } from "../../../protocol/limits.ts";
import type { LoggedEvent } from "../../../protocol/run-events.ts";
import {
  INTERRUPTED,
  OPEN_QUESTIONS_MAX,
  OUTPUT_LIMIT,
  RUN_BATCH_MAX_BYTES,
  RUN_LOG_MAX_BYTES,
} from "../../../protocol/run-limits.ts";
import type { RunReport, RunUp } from "../../../protocol/run-link.ts";
import type { Core } from "../core.ts";
import { deliverAnswers } from "./answers.ts";
import { byteLength } from "./log.ts";
import { endRun, headlessOf, saveRuns, withdraw } from "./progress.ts";
import { interactionRequest } from "./questions.ts";
import type { RunRecord } from "./store.ts";

/** A sidecar stops a run at the limit itself, and then still has to say so. */
const LAST_WORDS_BYTES = 512 * KIB;

type Batch = Extract<RunUp, { type: "run-reports" }>;

export function receiveRunMessage(core: Core, message: RunUp): void {
  if (message.type === "runs") reconcile(core, message.held);
  else receiveBatch(core, message);
}

/** Repeats on a new link whatever the last one may have lost. */
function reconcile(core: Core, held: string[]): void {
  if (!core.state.headless) return;
  const { store } = core.runs;
  for (const incarnationId of held.toReversed()) {
    const run = store.liveAs(incarnationId);
    if (!run || run.cancelRequested) core.link.send({ type: "run-cancel", incarnationId });
  }
  const lost = store.live.filter(({ phase, incarnationId }) => phase !== "admitting" && !held.includes(incarnationId));
  for (const run of lost) endRun(core, run, { status: "failed", error: INTERRUPTED });
  if (lost.length > 0) saveRuns(core);
  deliverAnswers(core);
}

function receiveBatch(core: Core, message: Batch): void {
  const { incarnationId, batch } = message;
  const run = core.state.headless && core.runs.store.liveAs(incarnationId);
  if (run) storeBatch(core, run, message);
  // The runtime holds this back, as it does the readers' pages, until the batch is durable.
  core.link.send({ type: "run-stored", incarnationId, batch });
}

function storeBatch(core: Core, run: RunRecord, { batch, reports }: Batch): void {
  const { log, feeds } = core.runs;
  const tail = log.tail(run);
  if (batch <= tail.batch) return;
  const batchBytes = byteLength(JSON.stringify(reports));
  if (run.phase === "admitting" || batch !== tail.batch + 1 || batchBytes > RUN_BATCH_MAX_BYTES) {
    throw new BatonError("INVALID_STATE", "This batch is out of turn, or too large.");
  }
  // Its brackets are no part of what the sidecar counts.
  const bytes = tail.bytes + batchBytes - 1;
  if (bytes > RUN_LOG_MAX_BYTES + LAST_WORDS_BYTES) {
    core.link.send({ type: "run-cancel", incarnationId: run.incarnationId });
    endRun(core, run, { status: "failed", error: OUTPUT_LIMIT });
    saveRuns(core);
    return;
  }

  const events = reports.flatMap((report) => eventOf(core, run, report) ?? []);
  // A batch is known by its row, so one that tells nothing new must still leave an event.
  const end = reports.find((report) => report.type === "end");
  if (events.length === 0 && !end) events.push({ type: "status", data: { status: "processing" } });
  log.append(run, events, { batch, bytes });
  if (end) endRun(core, run, end);
  if (reports.every(isOutput)) feeds.publish();
  else saveRuns(core);
}

const isOutput = ({ type }: RunReport): boolean => type === "text" || type === "reasoning" || type === "tool";

/** Takes note of a report, and gives the event that tells of it. */
function eventOf(core: Core, run: RunRecord, report: RunReport): LoggedEvent | undefined {
  const { store, questions } = core.runs;
  const { executionId } = run.ref;
  switch (report.type) {
    case "started":
      if (run.phase === "running") return undefined;
      store.update(run, { phase: "running" });
      core.log("run.started", undefined, { executionId });
      return { type: "status", data: { status: "started" } };
    case "processing":
      headlessOf(core).conversations[run.harness] = report.conversationId;
      return { type: "status", data: { status: "processing" } };
    case "asked": {
      if (questions.get(report.id) || questions.inState("open").length >= OPEN_QUESTIONS_MAX) return undefined;
      const request = interactionRequest(run.ref, report);
      questions.add(run, request);
      core.log("interaction.asked", undefined, { executionId, interactionId: request.id });
      return { type: "interaction", data: { request } };
    }
    case "withdrawn": {
      const question = questions.get(report.id);
      const open = question?.state === "open" && question.runNumber === run.number;
      return open ? withdraw(core, question, "The agent no longer asks.") : undefined;
    }
    case "end":
      if (report.error?.code === "CONVERSATION_LOST") headlessOf(core).conversations[run.harness] = undefined;
      return undefined;
    default:
      return report;
  }
}
