import type { Caller } from "../../protocol/caller.ts";
import { digest } from "../../protocol/digest.ts";
import { BatonError } from "../../protocol/errors.ts";
import { type Environment, isoTime } from "../../protocol/fields.ts";
import type { Run } from "../../protocol/interactive.ts";
import { SECOND_MS } from "../../protocol/limits.ts";
import type { Receipt } from "../../protocol/receipt.ts";
import { type StartAction, Started } from "../../protocol/session-link.ts";
import { dispatch, type Ending, endingOf, isRefused } from "./attempts.ts";
import { grantClaim } from "./claims.ts";
import type { Core } from "./core.ts";
import { linked, requireLink } from "./linking.ts";
import { readmit } from "./readmit.ts";
import { requireNoRuns } from "./runs/headless.ts";
import { recordSpawner, requireFirstSpawn } from "./spawners.ts";
import { type Plan, pendingStart, type StartIntent } from "./state.ts";

export type Launch = {
  plan: Plan;
  action: Pick<StartAction, "launch" | "cols" | "rows" | "cwd" | "record" | "pacer"> & { env?: Environment };
};

/**
 * Starts a process at most once. `found` gives the answer if the process that the caller wants is there, and throws if
 * something else is in the way. A pending start is either the caller's own, or `found` has refused.
 */
export async function launch<Answer>(
  core: Core,
  caller: Caller,
  wanted: Launch,
  found: Finder<Answer>,
): Promise<Answer> {
  return found(undefined) ?? whileLaunching(core, () => launchUntilFound(core, caller, wanted, found));
}

/** Runs a launch, and then brings the Sandbox's lists and count up to date for whoever acts on the answer. */
export async function whileLaunching<Answer>(core: Core, work: () => Promise<Answer>): Promise<Answer> {
  core.launches++;
  try {
    return await work();
  } finally {
    core.launches--;
    core.reporter.changed();
    await core.reporter.flush();
  }
}

type Finder<Answer> = (launchedId: string | undefined) => Answer | undefined;

async function launchUntilFound<Answer>(
  core: Core,
  caller: Caller,
  { plan, action }: Launch,
  found: Finder<Answer>,
): Promise<Answer> {
  const deadlineMs = Date.now() + core.settings.BATON_START_DEADLINE_MS;
  let secrets: Environment | undefined;
  let launchedId: string | undefined;
  for (;;) {
    core.admit(caller);
    const answer = found(launchedId);
    if (answer !== undefined) return answer;

    let attempt = pendingStart(core.state)?.attempt;
    if (attempt === undefined) {
      core.requireUnpaused();
      requireNoRuns(core.state);
      requireFirstSpawn(core, plan);
      if (!linked(core)) {
        await requireLink(core, deadlineMs);
        continue;
      }
      if (!secrets) {
        secrets = await core.sandbox((sandbox, sessionId) => sandbox.admitLaunch(sessionId));
        continue;
      }
      launchedId = crypto.randomUUID();
      core.fanout.dismissAll();
      const intent = { kind: "start", incarnationId: launchedId, plan, caller } as const;
      attempt = dispatch(core, intent, startAction(core, intent, action, secrets));
    }

    const ending = await endingOf(core, attempt, deadlineMs);
    if (ending === undefined) {
      throw new BatonError("TIMEOUT", "The sidecar has not confirmed this start yet. Send the same request again.");
    }
    if (ending === "abandoned") throw startAbandoned();
    if (ending === "voided") continue;
    if (!ending.ok) throw BatonError.from(ending.error);
    readmit(core, caller);
  }
}

export const startAbandoned = (): BatonError =>
  new BatonError("EXPIRED", "The sidecar was lost during this start, which is never repeated. Start a new run.");

function startAction(
  { state, settings }: Core,
  { incarnationId, plan }: Pick<StartIntent, "incarnationId" | "plan">,
  action: Launch["action"],
  secrets: Environment,
): StartAction {
  return {
    ...action,
    kind: "start",
    incarnationId,
    generation: state.control.generation + (plan.kind === "interactive" ? 1 : 0),
    env: { ...secrets, ...action.env },
    secretNames: Object.keys(secrets),
    limits: {
      inputQueueBytes: settings.BATON_INPUT_QUEUE_BYTES,
      killGraceMs: settings.BATON_KILL_GRACE_MS,
      idleTimeoutMs: settings.BATON_IDLE_TIMEOUT_SECONDS * SECOND_MS,
      lifetimeMs: settings.BATON_LIFETIME_SECONDS * SECOND_MS,
    },
  };
}

/** Makes a started process the session's own. A refused start leaves no trace, not even in the generation. */
export function settleStart(core: Core, intent: StartIntent, ending: Ending): Ending {
  if (ending === "voided" || isRefused(ending)) return ending;
  const { incarnationId, plan, caller } = intent;
  recordSpawner(core, plan);
  const started = ending !== "abandoned" && ending.ok ? Started.safeParse(ending.value).data : undefined;
  if (!started || (plan.kind === "interactive" && !receiptIsFor(plan.run, started.receipt))) {
    if (plan.kind === "interactive") core.starts.put(plan.run.requestDigest, incarnationId, { state: "abandoned" });
    // No exit will follow to start the retention of its spawner's entry.
    core.ledger.endEpoch(Date.now());
    core.log("session.start", caller, { incarnationId, kind: plan.kind, outcome: "unknown" });
    // Whatever did start belongs to nobody.
    if (core.link.online) dispatch(core, { kind: "stop" }, { kind: "stop", incarnationId });
    return "abandoned";
  }

  const nowMs = Date.now();
  const { receipt, ...facts } = started;
  const process = { ...facts, incarnationId, plan, startedAtMs: nowMs, lastActivityAtMs: nowMs };
  core.link.holds(incarnationId);
  core.log("session.start", caller, { incarnationId, kind: plan.kind, outcome: "accepted" });
  if (plan.kind === "plain") {
    core.state.process = { ...process, detachedAtMs: nowMs };
    return ending;
  }
  const ref = { run: plan.run, preparationReceipt: receipt as Receipt, incarnationId, startedAt: isoTime(nowMs) };
  const refDigest = digest(ref);
  core.state.process = { ...process, refDigest };
  const control = grantClaim(core, caller as Caller, { refDigest, holderId: "launcher" });
  core.starts.put(plan.run.requestDigest, incarnationId, { state: "launched", ref, control });
  return ending;
}

function receiptIsFor(run: Run, receipt: Receipt | undefined): boolean {
  return receipt?.requestDigest === run.requestDigest && receipt.digest === digest({ ...receipt, digest: undefined });
}
