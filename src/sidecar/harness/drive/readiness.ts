import { KEY_ECHO_MAX_MS, type Sight } from "./observer.ts";
import { endsInPrompt, foot, quote } from "./screen-rules.ts";

/** TUIs take an Enter that closely follows a paste as part of it. */
export const SETTLE_MS = 300;
/** A spinner never lets the screen fall quiet. */
export const SETTLE_MAX_MS = 1500;
/** A program this young may still be starting, and may discard what is typed ahead. */
const STARTUP_MS = 5000;

export interface Program {
  isAgent: boolean;
  /** Its rules can find an input box. */
  knowsBox: boolean;
  /** It has taken a prompt before. */
  wasReady: boolean;
}

/** What a prompt would run into, and that only a person or another call can remove. */
export function obstacle({ question, hasDraft, catchingUp }: Sight): string | undefined {
  if (question !== undefined) return `A question is on screen, and a prompt would answer it:\n${question}`;
  if (hasDraft && !catchingUp) return "Someone left a draft in the input box. Clear it, or attach and finish it.";
  return undefined;
}

function takesInput(sight: Sight, { isAgent, knowsBox, wasReady }: Program, waitedMs: number): boolean {
  const { reader, view, quietMs, jobAgeMs } = sight;
  if (sight.catchingUp) return false;
  if (knowsBox && sight.box === undefined) {
    // Agents turn paste mode on long before they draw. But a version with another box must still be usable.
    const looksReady = wasReady || (quietMs >= (endsInPrompt(view) ? SETTLE_MS : STARTUP_MS) && foot(view).length > 0);
    if (sight.boxWasSeen || !looksReady) return false;
  }
  if (reader === "shell" || reader === "lines") return true;
  // A shell that has yet to draw a prompt is in its start-up files, which may still ask a question.
  const inStartUp = sight.isFresh && (view.cursor.x === 0 || sight.inDoubt);
  if (reader === "none") return !isAgent && !inStartUp && jobAgeMs >= STARTUP_MS;
  // A TUI may turn paste mode on and only then draw its first dialog.
  return wasReady || quietMs >= SETTLE_MS || waitedMs >= SETTLE_MAX_MS;
}

export function readiness(
  sight: Sight,
  program: Program,
  { waitedMs, deadlineMs }: { waitedMs: number; deadlineMs: number },
): "ready" | "wait" | { refuse: string } {
  const inTheWay = obstacle(sight);
  if (inTheWay !== undefined) {
    // It gets a moment to go, since the key that removes it may have only just been sent.
    const graceMs = sight.quietMs >= SETTLE_MS && sight.box !== "" ? SETTLE_MS : KEY_ECHO_MAX_MS;
    return waitedMs >= Math.min(graceMs, deadlineMs) ? { refuse: inTheWay } : "wait";
  }
  if (takesInput(sight, program, waitedMs)) return "ready";
  if (waitedMs < deadlineMs) return "wait";
  return {
    refuse: `The program is not ready for a prompt. Try again. Its screen ends:\n${quote(foot(sight.view, 4))}`,
  };
}
