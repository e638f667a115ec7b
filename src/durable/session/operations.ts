import type { Caller } from "../../protocol/caller.ts";
import { BatonError, isRefusal } from "../../protocol/errors.ts";
import type { Verdict } from "../../protocol/interactive.ts";
import type { Action } from "../../protocol/session-link.ts";
import { dispatch, endingOf } from "./attempts.ts";
import type { Core } from "./core.ts";
import { admit } from "./ledger.ts";
import { linked, requireLink } from "./linking.ts";

export type Operation = { key: string; digest: string; caller: Caller; deadlineMs: number };
export type Performed<Value> = Verdict & { outcome?: Value };

/** Either the operation is over without the sidecar, or this is what to ask of it. */
export type Decision<Value> = { done: Value } | { action: Exclude<Action, { kind: "start" }> };

/** How long the sidecar may take to begin, so that its refusal still comes back before the gateway's own deadline. */
export const timeToBegin = (deadlineMs: number): number => Math.max(0, Math.floor((deadlineMs - Date.now()) * 0.7));

const NEVER_CONFIRMED = "The sidecar never confirmed this operation, and it is not sent again.";

const unknown = (cause: string): Verdict => ({
  status: "unknown",
  message: `${cause.slice(0, 1000).toWellFormed()} It may have taken effect. Retry with the same operation id.`,
  retryable: true,
});

/**
 * Runs an operation at most once. `decide` is asked only for one that is not on the ledger, and throws to refuse it.
 * Nothing is awaited between its answer and the record, so what it saw still holds.
 */
export async function perform<Value extends object>(
  core: Core,
  { key, digest, caller, deadlineMs }: Operation,
  decide: () => Decision<Value>,
): Promise<Performed<Value>> {
  for (;;) {
    core.admit(caller);
    const admission = admit(core.ledger.get<Value>(key), digest);
    if (admission.kind === "conflict") return { status: "conflict", existingRequestDigest: admission.existing };
    if (admission.kind === "replay") return { status: "replayed", outcome: admission.outcome };

    let attempt: number | undefined;
    if (admission.kind === "pending") {
      attempt = core.state.intents.find((intent) => intent.kind !== "start" && intent.entry?.key === key)?.attempt;
      if (attempt === undefined) return unknown(core.lastDoubt?.key === key ? core.lastDoubt.reason : NEVER_CONFIRMED);
    } else {
      const decision = decide();
      if ("done" in decision) {
        core.ledger.add(key, { digest, outcome: decision.done });
        if (core.state.process?.end) core.ledger.endEpoch(Date.now());
        core.save();
        return { status: "accepted", outcome: decision.done };
      }
      if (!linked(core)) {
        await requireLink(core, deadlineMs);
        continue;
      }
      attempt = dispatch(core, { kind: decision.action.kind, caller, entry: { key, digest } }, decision.action);
    }

    const ending = await endingOf(core, attempt, deadlineMs);
    if (ending === "voided") continue;
    if (ending === undefined) return unknown("The sidecar has not confirmed this operation yet.");
    if (ending === "abandoned") return unknown("The sidecar went away before it confirmed this operation.");
    if (ending.ok)
      return { status: admission.kind === "new" ? "accepted" : "replayed", outcome: ending.value as Value };
    if (isRefusal(ending.error.code)) throw BatonError.from(ending.error);
    return unknown(ending.error.message);
  }
}

/** Runs an action that has no operation id, and so cannot be retried safely. `decide` is as for `perform`. */
export async function performOnce(
  core: Core,
  { caller, deadlineMs }: Pick<Operation, "caller" | "deadlineMs">,
  decide: () => Exclude<Action, { kind: "start" }>,
): Promise<void> {
  for (;;) {
    core.admit(caller);
    const action = decide();
    if (!linked(core)) {
      await requireLink(core, deadlineMs);
      continue;
    }
    const ending = await endingOf(core, dispatch(core, { kind: action.kind, caller }, action), deadlineMs);
    if (ending === "voided") continue;
    if (ending === undefined || ending === "abandoned") {
      throw new BatonError("TIMEOUT", "The sidecar did not confirm this, so it may or may not have happened.");
    }
    if (ending.ok) return;
    throw BatonError.from(ending.error);
  }
}
