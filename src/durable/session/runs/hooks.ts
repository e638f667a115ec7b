import { BatonError } from "../../../protocol/errors.ts";
import { LEDGER_RETENTION_MS } from "../../../protocol/limits.ts";
import { INTERRUPTED, noSuchRun } from "../../../protocol/run-limits.ts";
import { revoked } from "../../revocations.ts";
import type { Ending } from "../attempts.ts";
import { isRefused } from "../attempts.ts";
import { type Core, sandboxDeleted } from "../core.ts";
import type { Intent } from "../state.ts";
import { settleAnswer } from "./answers.ts";
import { requestCancel } from "./cancels.ts";
import { admitted, endRun, purgeAfter, saveRuns } from "./progress.ts";
import type { RunQuery, RunUpgrade } from "./runs.ts";
import { type RunRecord, runErased } from "./store.ts";

// Where the rest of the Session object hands over to its headless runs.

export function settleRunAttempt(core: Core, { kind, attempt, incarnationId }: Intent, ending: Ending): void {
  if (kind === "answer") settleAnswer(core, attempt, ending);
  const run = kind === "run" && core.runs.store.liveAs(incarnationId);
  if (!run) return;
  const neverBegan = ending === "voided" || isRefused(ending);
  // Its cancel was acknowledged, so a retry must not find the id free.
  if (neverBegan && run.cancelRequested) endRun(core, run, { status: "cancelled" });
  else if (neverBegan) core.runs.store.remove(run);
  else if (ending !== "abandoned" && ending.ok) admitted(core, run);
  else {
    // It may have begun, so it is never sent again.
    core.link.send({ type: "run-cancel", incarnationId });
    endRun(core, run, { status: "failed", error: INTERRUPTED });
  }
  core.runs.setBackend("offered", undefined);
  saveRuns(core);
}

/** After a change of boot. */
export function loseRuns(core: Core): void {
  if (!core.state.headless?.busy) return;
  for (const run of core.runs.store.live) endRun(core, run, { status: "failed", error: INTERRUPTED });
  saveRuns(core);
}

export function cutRunReaders(core: Core): void {
  const { deleted } = core.state.policy;
  const { failure } = deleted ? sandboxDeleted() : revoked();
  core.runs.feeds.cut((caller, query) => {
    const covered = deleted || core.revocations.covers(caller);
    if (covered) readerLeft(core, query);
    return covered;
  }, failure);
}

export function acceptRunReader(core: Core, upgrade: RunUpgrade): Response {
  const { caller, query } = upgrade;
  core.admit(caller);
  if (!core.state.headless) throw noSuchRun();
  const run = core.runs.store.readable(query.executionId);
  if (!run.end && query.since > core.runs.log.tail(run).lastId) {
    throw new BatonError("VALIDATION_ERROR", "lastEventId: this run has no such event yet. Is it another run's?");
  }
  return core.runs.feeds.accept(upgrade);
}

export function runReaderClosed(core: Core, socket: WebSocket): void {
  readerLeft(core, core.runs.feeds.queryOf(socket));
  socket.close();
}

function readerLeft(core: Core, { executionId, owner }: RunQuery): void {
  const run = owner && core.runs.store.byExecution(executionId);
  if (run) requestCancel(core, run, undefined, "stream closed");
}

/** Erases the runs whose time is up. It follows the ledger's purge, which forgets when the next of these is due. */
export function purgeRuns(core: Core, nowMs: number): void {
  const { state, runs } = core;
  if (!state.headless) return;
  eraseRuns(core, runs.store.endedBy(nowMs - LEDGER_RETENTION_MS));
  const oldestEndMs = runs.store.oldestEndMs();
  if (oldestEndMs !== undefined) purgeAfter(core, oldestEndMs);
}

export function eraseRuns({ runs }: Core, ended: readonly RunRecord[]): void {
  const ids = new Set(ended.map(({ ref }) => ref.executionId));
  runs.feeds.cut((_, { executionId }) => ids.has(executionId), runErased().failure);
  for (const run of ended) for (const part of [runs.log, runs.questions, runs.store]) part.erase(run);
}
