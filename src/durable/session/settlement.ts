import { OUTCOME_VALUE, type Outcome } from "../../protocol/session-link.ts";
import { type Ending, finishAttempt, isRefused } from "./attempts.ts";
import type { Core } from "./core.ts";
import { settleStart } from "./launch.ts";
import { settleRunAttempt } from "./runs/hooks.ts";
import type { Intent, StartIntent } from "./state.ts";

const EVENT_TYPE: Record<keyof typeof OUTCOME_VALUE, string> = {
  prompt: "prompt.sent",
  "clear-draft": "input.cleared",
  input: "input.sent",
  send: "input.sent",
  stop: "session.stop",
  run: "run.admitted",
  answer: "interaction.answered",
};

/** Stores how an attempt ended, and wakes whoever waits on it. */
export function settle(core: Core, intent: Intent, reported: Ending): void {
  const ending =
    intent.kind === "start" ? settleStart(core, intent, reported) : settleOperation(core, intent, reported);
  finishAttempt(core, intent, ending);
  settleRunAttempt(core, intent, ending);
  core.save();
}

function settleOperation(core: Core, intent: Exclude<Intent, StartIntent>, reported: Ending): Ending {
  const ending = typeof reported === "string" ? reported : checked(intent, reported);
  const { entry, kind, caller } = intent;
  const refusal = isRefused(ending) ? ending.error : undefined;
  const happened = typeof ending !== "string" && ending.ok;
  if (entry) {
    if (happened) core.ledger.settle(entry.key, ending.value as object);
    // Whether or not this stop did it, the process went with its sidecar. A retry must never be refused as if it had not run.
    else if (kind === "stop" && ending === "abandoned") core.ledger.settle(entry.key, { effect: "not_live" });
    // Stopping twice does no harm, so a stop that failed may be tried again. Nothing else that stays unknown may.
    else if (ending === "voided" || refusal || kind === "stop") core.ledger.remove(entry.key);
    else if (typeof ending !== "string" && !ending.ok)
      core.lastDoubt = { key: entry.key, reason: ending.error.message };
  }
  if (ending !== "voided" && caller) {
    const outcome = happened ? "accepted" : (refusal?.code ?? "unknown");
    core.log(EVENT_TYPE[kind], caller, { operationId: entry?.key.trim(), requestDigest: entry?.digest, outcome });
  }
  return ending;
}

function checked({ kind, incarnationId }: Exclude<Intent, StartIntent>, outcome: Outcome): Outcome {
  if (!outcome.ok) return outcome;
  const parsed = OUTCOME_VALUE[kind].safeParse(outcome.value ?? {});
  if (parsed.success) return { ok: true, value: { ...parsed.data, incarnationId } };
  return { ok: false, error: { code: "SIDECAR_UPSTREAM_UNAVAILABLE", message: "The sidecar's answer was malformed." } };
}
