import type { Revocation } from "../protocol/caller.ts";
import type { LogEvent, SessionSummary } from "../protocol/events.ts";
import type { Environment } from "../protocol/fields.ts";
import type { SessionAddress } from "../protocol/objects.ts";
import type { Result } from "../protocol/result.ts";

/** What a Session must know of its Sandbox in order to admit a caller without asking. */
export type Policy = {
  /** Rises with every change. A Session ignores the other fields of an older policy, but keeps its revocations. */
  version: number;
  /** The only boot that may link. The processes of any other are lost. Absent before the first link and once given up. */
  bootId?: string;
  paused: boolean;
  deleted: boolean;
  /** All that still matter, or just the new ones: a Session adds them to those that it has. */
  revocations: Revocation[];
};

export type Report = {
  /** Absent while a launch is under way. Null if the session has nothing to list, as after a refused first launch. */
  summary?: SessionSummary | null;
  /** Numbered per session, so that a batch sent twice is logged once. */
  events: { seq: number; event: LogEvent }[];
};

/** The calls that a Session makes to its Sandbox. Each may be repeated. */
export interface SandboxForSession {
  /** Subscribes the session to later policies. `NOT_FOUND` if the sandbox never existed or is deleted. */
  register(sessionId: string): Promise<Result<Policy>>;
  /** Asks the sidecar to dial the session, now or as soon as it links. */
  requestLink(sessionId: string): Promise<Result<void>>;
  /** Refuses a launch in a sandbox that is full, draining, paused or deleted. Otherwise gives its write-only variables. */
  admitLaunch(sessionId: string): Promise<Result<Environment>>;
  report(sessionId: string, report: Report): Promise<Result<void>>;
}

/** The calls that a Sandbox makes to a Session. Each may be repeated. */
export interface SessionForSandbox {
  /**
   * Once this answers, revoked sockets are closed and their claims released, and a deleted session is erased. A session
   * that is not in use resigns: it gets no more policies, but for a deletion, and registers again before it next serves.
   * One that was only ever asked about erases itself as well.
   */
  applyPolicy(address: SessionAddress, policy: Policy): Promise<Result<"resigned" | "erased" | undefined>>;
  /** Closes the session's link, so that the sidecar must show its token again. */
  cutLink(address: SessionAddress): Promise<Result<void>>;
}
