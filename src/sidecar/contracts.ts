import type { Readable, Writable } from "node:stream";
import type { Environment } from "../protocol/fields.ts";
import type { Exit } from "../protocol/interactive.ts";
import type { Turn } from "./harness/contracts.ts";
import type { Screen } from "./screen/index.ts";

// What the sidecar's core offers to its agents, its HTTP app and its headless runs.

export type ExitCause = Omit<Exit, "reason">;

export type ChildSpec = {
  /** Looked up on the child's `PATH` unless it holds a slash. */
  executable: string;
  args?: readonly string[] | undefined;
  /** Relative to the workspace, which is the default. */
  cwd?: string | undefined;
  /** Added to `Launcher.environment`. */
  env?: Environment | undefined;
  /** If false, the child gets only `env` and `PATH`. */
  inheritEnv?: boolean | undefined;
  /** Folders that a confined child may write, beside the workspace and its home. */
  writableDirs?: readonly string[] | undefined;
};

export interface Child {
  readonly pid: number;
  readonly cwd: string;
  /** Settles when the process itself ends, and never rejects. */
  readonly exited: Promise<ExitCause>;
  /** Signals the process or, with `tree`, all that it started too. */
  signal(signal: NodeJS.Signals, tree?: boolean): Promise<void>;
  /** Ends the whole tree, by SIGKILL after the grace, and resolves once it is gone. May be repeated. */
  stop(graceMs?: number): Promise<void>;
}

export type PipedSpec = ChildSpec & {
  continuesWork?: boolean;
  /** All of its standard input, in place of what is written to `stdin`. */
  input?: string;
};

/** Its pipes may hold output after `exited`, and stay open while a descendant has them. */
export interface PipedChild extends Child {
  readonly stdin: Writable;
  readonly stdout: Readable;
  readonly stderr: Readable;
}

/** Every child starts here, so each gets a clean environment, the confinement and a place in the journal. */
export interface Launcher {
  readonly workspace: string;
  /** What children inherit. Its `HOME` is the one that they see, confined or not. */
  readonly environment: Readonly<Environment>;
  readonly confinement: "none" | "bubblewrap" | "wrapper";
  /** The absolute path of a program on the children's `PATH`, or on this one. */
  which(executable: string, path?: string): string | undefined;
  /**
   * Refuses a missing program or folder with `VALIDATION_ERROR`, unavailable confinement with `UNSUPPORTED`, and a
   * draining sidecar with `INVALID_STATE`, unless the child `continuesWork` that was already admitted.
   */
  spawn(spec: PipedSpec): Promise<PipedChild>;
}

export type TurnOptions = {
  /** Absent for the sidecar's own turns, which no fence refuses. */
  generation?: number;
  /** What it counts for in the input queue. */
  sizeBytes?: number;
  /** How long it may take to write its first byte. After that it is refused with `NOT_ACCEPTING_INPUT`. */
  deadlineMs?: number;
};

/** A terminal, live or recently exited. */
export interface TerminalView {
  readonly sessionId: string;
  readonly incarnationId: string;
  readonly screen: Screen;
  /** `performance.now()` at the last output, or at the start. */
  readonly lastOutputAtMs: number;
  /** `performance.now()` at the last input, or at the start. */
  readonly lastInputAtMs: number;
  /** Set once the process has ended and all of its output is on the screen. */
  readonly exit: Exit | undefined;
  readonly exited: Promise<Exit>;
  /** The last 4 KiB of what was typed since the last carriage return. */
  readonly draft: { bytes: Uint8Array };
  /** Asks `stty`, which takes a few milliseconds. */
  lineMode(): Promise<{ canonical: boolean }>;
  /**
   * Runs `work` after the input queued before it, and holds later input until it settles. What it throws after its
   * first byte is reported as not known, never as a refusal.
   */
  turn<Value>(options: TurnOptions, work: (turn: Turn) => Promise<Value>): Promise<Value>;
}

/** Fields hold identifiers and counts: never a secret, a prompt or a keystroke. */
export type Log = (
  level: "info" | "warn" | "error",
  event: string,
  fields?: Record<string, string | number | boolean | undefined>,
) => void;

export interface SidecarContext {
  readonly launcher: Launcher;
  readonly workspace: string;
  readonly stateDir: string;
  /** The state folder, and the others that callers and confined children must not reach. */
  readonly hiddenDirs: readonly string[];
  readonly log: Log;
  terminal(sessionId: string): TerminalView | undefined;
  /** By session id, the time in epoch milliseconds of its last input or output. */
  activity(): Record<string, number>;
  /** The sidecar's credentials and the write-only values given to launches. A new array whenever they change. */
  secrets(): readonly string[];
}
