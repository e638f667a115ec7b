import { SECOND_MS } from "../protocol/limits.ts";
import { abortable } from "./abort.ts";
import { RequestError } from "./errors.ts";

const BACKOFF_FIRST_MS = 100;
const BACKOFF_MAX_MS = 5 * SECOND_MS;

/** Jittered, so that clients cut off together do not return together. */
export const backoffMs = (failures: number): number =>
  Math.min(BACKOFF_MAX_MS, BACKOFF_FIRST_MS * 2 ** failures) * (0.25 + 0.75 * Math.random());

export function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  let timer: ReturnType<typeof setTimeout>;
  const slept = new Promise<void>((resolve) => {
    timer = setTimeout(resolve, ms);
  });
  return abortable(slept, signal).finally(() => clearTimeout(timer));
}

type RetryOptions = { forMs: number; idempotent: boolean; signal?: AbortSignal };

const isBusy = ({ code }: RequestError): boolean => code === "RATE_LIMIT_EXCEEDED" || code === "NOT_READY";

/** Tries again while the gateway is busy and, if that cannot do the work twice, while the outcome is not known. */
export async function retry<Value>(
  attempt: () => Promise<Value>,
  { forMs, idempotent, signal }: RetryOptions,
): Promise<Value> {
  const deadlineMs = Date.now() + forMs;
  let mayHaveHappened = false;
  for (let failures = 0; ; failures++) {
    try {
      return await attempt();
    } catch (error) {
      if (!(error instanceof RequestError)) throw error;
      // A command that timed out is no refusal, but its outcome is known.
      const again = error.refused ? isBusy(error) : idempotent && error.code !== "PROCESS_TIMEOUT";
      mayHaveHappened ||= !error.refused;
      const waitMs = error.retryAfterMs + backoffMs(failures);
      if (!again || Date.now() + waitMs > deadlineMs) {
        // These refusals come before the ledger is read, so they say nothing of an earlier try.
        if (mayHaveHappened && (isBusy(error) || error.status === 401)) error.refused = false;
        throw error;
      }
      await sleep(waitMs, signal);
    }
  }
}
