import { BatonError } from "./error-table.ts";
import { KIB, MIB, TEXT_MAX_CHARS } from "./limits.ts";

/** What a run's events take when stored: their text once, and about 30 bytes each. */
export const RUN_LOG_MAX_BYTES = 16 * MIB;
export const RUN_BATCH_MAX_BYTES = 512 * KIB;
/** The running one and those queued behind it. */
export const LIVE_RUNS_MAX = 100;
export const OPEN_QUESTIONS_MAX = 64;

/** Clients reject an event that is larger in any of these. */
export const EVENT_LIMITS = { arrayItems: 1024, keys: 256, depth: 16 } as const;

export const OUTPUT_LIMIT = {
  code: "OUTPUT_LIMIT_EXCEEDED",
  message: `The run was stopped at its limit of ${RUN_LOG_MAX_BYTES / MIB} MiB of events. Have it write to a file.`,
} as const;

export const INTERRUPTED = {
  code: "EXECUTION_INTERRUPTED",
  message: "The sidecar stopped before the run ended. The run is not repeated; start another to go on.",
} as const;

export const noSuchRun = (): BatonError =>
  new BatonError("EXECUTION_NOT_FOUND", "There is no run with this execution id here.");

/** The start of a text, never ending inside a character. */
export function textHead(text: string, maxChars: number = TEXT_MAX_CHARS): string {
  if (text.length <= maxChars) return text;
  const splitsPair = (text.codePointAt(maxChars - 1) ?? 0) > 0xffff;
  return text.slice(0, splitsPair ? maxChars - 1 : maxChars);
}
