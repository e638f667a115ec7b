// Free of zod, because the SDK ships it to browsers.
import { digest } from "./digest.ts";
import type { Run, StartRequest } from "./interactive.ts";

const DIGEST_KIND = {
  claim: "agent-interactive-session-control-claim.v1",
  prompt: "agent-interactive-session-prompt.v1",
  stop: "agent-interactive-session-stop.v1",
} as const;

/** The `requestDigest` of a claim, prompt or stop, from its other fields. */
export const operationDigest = (kind: keyof typeof DIGEST_KIND, fields: object): string =>
  digest({ ...fields, kind: DIGEST_KIND[kind] });

export type RunCoordinates = Pick<Run, "provider" | "environmentId" | "sessionId" | "executionId">;

/** The `run` of a start, with the `runId` and `requestDigest` that its other fields give. */
export function startRun(
  { provider, environmentId, sessionId, executionId }: RunCoordinates,
  { requestedProfileDigest, initialPrompt, cwd, cols, rows }: Omit<StartRequest, "run" | "profile">,
): Run {
  const run = { provider, environmentId, sessionId, executionId };
  const kind = "agent-interactive-session-start.v1";
  const requestDigest = digest({ kind, run, requestedProfileDigest, initialPrompt, cwd, cols, rows });
  return { runId: `interactive-run-${requestDigest.slice("sha256:".length)}`, ...run, requestDigest };
}
