import type { Caller } from "../../protocol/caller.ts";
import type { Size } from "../../protocol/fields.ts";
import type { AgentState, Exit, Run } from "../../protocol/interactive.ts";
import type { SessionAddress } from "../../protocol/objects.ts";
import type { Action } from "../../protocol/session-link.ts";
import type { Policy } from "../contracts.ts";
import type { ControlState } from "./control.ts";
import type { Headless } from "./runs/headless.ts";

/** What is known of a process before the sidecar has started it. */
export type Plan =
  | { kind: "plain"; name?: string; command?: string; detachTimeoutMs: number; spawnerId?: number }
  | { kind: "interactive"; run: Run; harness: string };

/** The session's newest incarnation. */
export type Process = Size & {
  incarnationId: string;
  plan: Plan;
  shell: string;
  cwd: string;
  startedAtMs: number;
  lastActivityAtMs: number;
  tty?: boolean;
  refDigest?: string;
  agent?: AgentState;
  /** Since when a plain terminal has had no socket and no input. */
  detachedAtMs?: number;
  /** A stop that needs no claim is owed. It is sent on every link until the process has ended. */
  stopRequested?: boolean;
  end?: { exit: Exit; atMs: number };
};

/** An attempt that was sent to the present boot of the sidecar and has no outcome yet. */
export type Intent = { attempt: number; incarnationId: string; caller?: Caller } & (
  | { kind: "start"; plan: Plan }
  | { kind: Exclude<Action["kind"], "start">; entry?: { key: string; digest: string } }
);
export type StartIntent = Extract<Intent, { kind: "start" }>;

export type SessionState = {
  address: SessionAddress;
  registered: boolean;
  /** Goes into the digest of a send, which others can read. Without it a short password could be guessed. */
  salt: string;
  policy: Omit<Policy, "revocations">;
  control: ControlState;
  process?: Process;
  headless?: Headless;
  intents: Intent[];
  lastAttempt: number;
  /** Ledger entries belong to an epoch, which ends with a process and is erased as one. */
  epoch: { number: number; entries: number };
  purgeAtMs?: number;
  guardSweepAtMs?: number;
  offlineSinceMs?: number;
  revision: number;
};

export const newState = (address: SessionAddress): SessionState => ({
  address,
  registered: false,
  salt: crypto.randomUUID(),
  policy: { version: -1, paused: false, deleted: false },
  control: { generation: 0 },
  intents: [],
  lastAttempt: 0,
  epoch: { number: 0, entries: 0 },
  revision: 0,
});

/** Whether the session was only ever asked about, so that erasing it forgets nothing. */
export const isBlank = ({ lastAttempt, headless, guardSweepAtMs }: SessionState): boolean =>
  lastAttempt === 0 && !headless && guardSweepAtMs === undefined;

export const liveProcess = ({ process }: SessionState): Process | undefined => (process?.end ? undefined : process);

export const pendingStart = ({ intents }: SessionState): StartIntent | undefined =>
  intents.find((intent) => intent.kind === "start");

export function detachDeadlineMs(process: Process | undefined): number | undefined {
  if (process?.plan.kind !== "plain" || process.end || process.stopRequested) return undefined;
  return process.detachedAtMs === undefined ? undefined : process.detachedAtMs + process.plan.detachTimeoutMs;
}
