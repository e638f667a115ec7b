import { BatonError, isRefusal } from "../../protocol/errors.ts";
import { PENDING_MAX_ATTEMPTS } from "../../protocol/limits.ts";
import type { Action, Outcome } from "../../protocol/session-link.ts";
import type { Core } from "./core.ts";
import { awaitLink, linked } from "./linking.ts";
import type { Intent } from "./state.ts";

/** `voided`: it never reached the sidecar. `abandoned`: the sidecar that had it is gone. */
export type Ending = Outcome | "voided" | "abandoned";
export type Flight = { ending?: Ending };

export const isRefused = (ending: Ending): ending is Extract<Ending, { ok: false }> =>
  typeof ending !== "string" && !ending.ok && isRefusal(ending.error.code);

type Unnumbered<Kind> = Kind extends unknown ? Omit<Kind, "attempt" | "incarnationId"> : never;

/** Records the intent and then forwards the action. The runtime holds the message back until the record is durable. */
export function dispatch(core: Core, intent: Unnumbered<Intent>, action: Action): number {
  const { state } = core;
  if (state.intents.length >= PENDING_MAX_ATTEMPTS && action.kind !== "stop") {
    const waiting = `${PENDING_MAX_ATTEMPTS} operations are already waiting on this process.`;
    throw new BatonError("RATE_LIMIT_EXCEEDED", `${waiting} Try again when they have finished.`);
  }
  const attempt = ++state.lastAttempt;
  state.intents.push({ ...intent, attempt, incarnationId: action.incarnationId });
  if (intent.kind !== "start" && intent.entry) core.ledger.add(intent.entry.key, { digest: intent.entry.digest });
  core.save();
  core.link.send({ type: "attempt", attempt, action });
  return attempt;
}

/** How a pending attempt ends, or nothing if that is still not known at `deadlineMs` or the sidecar stays away. */
export async function endingOf(core: Core, attempt: number, deadlineMs: number): Promise<Ending | undefined> {
  const flight = core.flights.get(attempt) ?? {};
  core.flights.set(attempt, flight);
  const interrupted = (): boolean => flight.ending !== undefined || !core.link.online;
  while (flight.ending === undefined) {
    const inTime = linked(core)
      ? await core.waiters.until(deadlineMs - Date.now(), interrupted)
      : await awaitLink(core, deadlineMs);
    if (!inTime) break;
  }
  return flight.ending;
}

/** Takes an attempt off the pending list and wakes whoever waits on it. The caller saves. */
export function finishAttempt(core: Core, intent: Intent, ending: Ending): void {
  const { state, flights } = core;
  state.intents = state.intents.filter((other) => other !== intent);
  const flight = flights.get(intent.attempt);
  if (flight) flight.ending = ending;
  flights.delete(intent.attempt);
}
