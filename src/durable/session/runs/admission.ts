import type { Caller } from "../../../protocol/caller.ts";
import { digest } from "../../../protocol/digest.ts";
import { BatonError } from "../../../protocol/errors.ts";
import type { Environment } from "../../../protocol/fields.ts";
import type { Run } from "../../../protocol/interactive.ts";
import { SECOND_MS } from "../../../protocol/limits.ts";
import type { Harness } from "../../../protocol/profile.ts";
import { LIVE_RUNS_MAX } from "../../../protocol/run-limits.ts";
import { idTaken, type Reservation } from "../../sandbox/run-index.ts";
import { dispatch, endingOf, isRefused } from "../attempts.ts";
import type { Core } from "../core.ts";
import { whileLaunching } from "../launch.ts";
import { internalKey } from "../ledger.ts";
import { linked, requireLink } from "../linking.ts";
import { readmit } from "../readmit.ts";
import { liveProcess, pendingStart } from "../state.ts";
import { excerpt, headlessOf, saveRuns } from "./progress.ts";
import type { Backend } from "./runs.ts";
import { type RunRecord, runErased } from "./store.ts";

export type RunOrder = {
  executionId: string;
  /** The number under which the Sandbox holds the execution id for this session. */
  reservation?: number;
  turnId?: string;
  ref?: Run;
  text: string;
  cwd?: string;
  backend?: Omit<Backend, "cwd">;
  /** The sandbox's first agent, for a session that has never named one. */
  defaultHarness?: Harness;
};

/** `began` is false for a request that joined a run. */
export type Admitted = { executionId: string; began: boolean };

/** Admits a run at most once. It answers when `execution.started` is stored. */
export async function admitRun(core: Core, caller: Caller, order: RunOrder): Promise<Admitted> {
  const contentDigest = digest({ kind: "baton.run.v1", text: order.text, backend: order.backend, cwd: order.cwd });
  const known = joinable(core, order, contentDigest);
  if (known && known.phase !== "admitting") return { executionId: known.ref.executionId, began: false };
  return whileLaunching(core, () => admitUntilKnown(core, caller, order, contentDigest));
}

async function admitUntilKnown(core: Core, caller: Caller, order: RunOrder, contentDigest: string): Promise<Admitted> {
  const deadlineMs = Date.now() + core.settings.BATON_START_DEADLINE_MS;
  let secrets: Environment | undefined;
  let offeredId: string | undefined;
  for (;;) {
    core.admit(caller);
    const known = joinable(core, order, contentDigest);
    if (known && known.phase !== "admitting") {
      return { executionId: known.ref.executionId, began: known.incarnationId === offeredId };
    }

    // One at a time, so that each turn finds the backend that the one before it left.
    const pending = core.state.intents.find(({ kind }) => kind === "run");
    if (pending) {
      const ending = await endingOf(core, pending.attempt, deadlineMs);
      if (ending === undefined) {
        throw new BatonError("TIMEOUT", "The sidecar has not confirmed this run yet. Send the same request again.");
      }
      if (pending.incarnationId === known?.incarnationId && isRefused(ending)) throw BatonError.from(ending.error);
      if (pending.incarnationId === known?.incarnationId && ending !== "voided") readmit(core, caller);
      continue;
    }

    if (core.runs.wasCeded(order.reservation)) throw idTaken();
    requireRoom(core);
    const backend = backendOf(core, order);
    if (!linked(core)) await requireLink(core, deadlineMs);
    else if (!secrets) secrets = await core.sandbox((sandbox, sessionId) => sandbox.admitLaunch(sessionId));
    else offeredId = offer(core, { caller, order, contentDigest, backend, secrets });
  }
}

/** Gives up an execution id for another session to use, unless a run here has it. */
export function cedeRun(core: Core, _: Caller, { executionId, number }: Reservation): boolean {
  if (core.runs.store.byExecution(executionId)) return false;
  // A request that made the reservation may still be on its way. With runs of its own, a session never erases itself.
  core.runs.cede(number);
  saveRuns(core);
  return true;
}

/** The run that the order's execution id or turn id already names. */
function joinable(
  { runs }: Core,
  { executionId, turnId, ref }: RunOrder,
  contentDigest: string,
): RunRecord | undefined {
  const run = runs.store.byExecution(executionId) ?? runs.store.byTurn(turnId);
  if (!run) return undefined;
  const reused = (what: string): BatonError =>
    new BatonError(
      "CONFLICT",
      `This execution or turn id already names a run with ${what}. Use a new id for new work.`,
    );
  if (run.contentDigest !== contentDigest) throw reused("other content");
  if (turnId !== undefined && turnId !== run.turnId) throw reused("another turn id");
  if (ref && digest(ref) !== digest(run.ref)) throw reused("another ref");
  if (run.phase === "erased") throw runErased();
  return run;
}

function requireRoom(core: Core): void {
  core.requireUnpaused();
  if (liveProcess(core.state) || pendingStart(core.state)) {
    throw new BatonError("CONFLICT", "This session has a live terminal. Stop it, or use another session id.");
  }
  if (core.runs.store.live.length >= LIVE_RUNS_MAX) {
    throw new BatonError("QUOTA_EXCEEDED", `This session has ${LIVE_RUNS_MAX} runs waiting. Let some end first.`);
  }
}

function backendOf({ runs }: Core, { backend, cwd, defaultHarness }: RunOrder): Backend {
  const last = runs.backend("last");
  const chosen = backend ?? last ?? (defaultHarness && { profile: { harness: defaultHarness }, asks: true });
  if (chosen) return { ...chosen, cwd: cwd ?? last?.cwd };
  // A shell is never the default: it would execute what was meant as prose.
  const advice = "Name one; cli-base runs the text as a shell command.";
  throw new BatonError("VALIDATION_ERROR", `backend.type: is needed, since this sandbox has no agent. ${advice}`);
}

type Offer = { caller: Caller; order: RunOrder; contentDigest: string; backend: Backend; secrets: Environment };

/** Records the run and sends it to the sidecar. Gives its incarnation id. */
function offer(core: Core, { caller, order, contentDigest, backend, secrets }: Offer): string {
  const { state, settings, runs } = core;
  const { executionId, turnId, text } = order;
  const { sandboxId: environmentId, sessionId } = state.address;
  const { harness } = backend.profile;
  const { thread, conversations } = headlessOf(core);
  const incarnationId = crypto.randomUUID();
  const limits = {
    killGraceMs: settings.BATON_KILL_GRACE_MS,
    idleTimeoutMs: settings.BATON_IDLE_TIMEOUT_SECONDS * SECOND_MS,
    lifetimeMs: settings.BATON_LIFETIME_SECONDS * SECOND_MS,
  };
  dispatch(
    core,
    { kind: "run", entry: { key: internalKey(`run ${executionId}`), digest: contentDigest } },
    {
      kind: "run",
      incarnationId,
      text,
      ...backend,
      env: secrets,
      thread,
      conversationId: conversations[harness],
      limits,
    },
  );
  const own = { runId: executionId, provider: "baton", environmentId, sessionId, executionId };
  const ref = order.ref ?? { ...own, requestDigest: contentDigest };
  runs.store.add(
    { incarnationId, turnId, ref, contentDigest, harness, caller, startedAtMs: Date.now(), phase: "admitting" },
    excerpt(text),
  );
  runs.setBackend("offered", backend);
  saveRuns(core);
  return incarnationId;
}
