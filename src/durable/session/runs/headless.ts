import { BatonError } from "../../../protocol/errors.ts";
import type { SessionSummary } from "../../../protocol/events.ts";
import type { Harness } from "../../../protocol/profile.ts";
import type { HeadlessSession } from "../../../protocol/runs.ts";
import { liveProcess, type SessionState } from "../state.ts";

/** What the session's state holds of its headless runs. The runs themselves are rows. */
export type Headless = {
  /** A new one after each erasure, so that no agent goes on with an erased conversation. */
  thread: string;
  conversations: Partial<Record<Harness, string>>;
  /** Whether a run is being admitted, is queued or is running. */
  busy: boolean;
  /** Absent until the session is created or a run is admitted, and once it is erased. */
  info?: HeadlessSession;
  /** How lists show the session, for as long as no later process than `afterIncarnationId` has taken it. */
  listing?: Pick<SessionSummary, "state" | "harness" | "agent"> & { afterIncarnationId?: string };
};

export const newHeadless = (): Headless => ({ thread: crypto.randomUUID(), conversations: {}, busy: false });

export function requireNoRuns({ headless }: SessionState): void {
  if (!headless?.busy) return;
  throw new BatonError("CONFLICT", "This session has a live headless run. Cancel it, or use another session id.");
}

/** Adds the headless runs to the summary of the session's terminal, if it has had one. */
export function withRuns(
  state: SessionState,
  terminal: SessionSummary | null,
  updatedAt: string,
): SessionSummary | null {
  const { listing, info } = state.headless ?? {};
  if (!listing) return terminal;
  const { afterIncarnationId, ...shown } = listing;
  const headless = info as SessionSummary["headless"];
  const superseded = liveProcess(state) || state.process?.incarnationId !== afterIncarnationId;
  if (terminal && superseded) return { ...terminal, headless };
  const { address, revision } = state;
  return { sessionId: address.sessionId, kind: "headless", ...shown, headless, revision, updatedAt };
}
