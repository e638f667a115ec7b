import type { AgentState, StartRequest } from "../../protocol/interactive.ts";
import type { Receipt } from "../../protocol/receipt.ts";
import type { Screen } from "../screen/screen.ts";

export type Variables = Record<string, string>;

export interface LaunchRequest extends Pick<StartRequest, "run" | "profile" | "initialPrompt"> {
  /** An absolute path to a folder that exists. */
  cwd: string;
  /** The child's whole environment. */
  env: Variables;
}

export interface Command {
  file: string;
  args: string[];
  env: Variables;
  /** Folders in the state folder that the child must see. They exist after `apply`. */
  privateDirs: string[];
  /** Writes the profile's files. Called just before the spawn; if it fails it has undone itself. */
  apply(): Promise<void>;
  /** Takes back what `apply` wrote, when the spawn failed. */
  undo(): Promise<void>;
  /** Removes the launch's private files, once the process has ended. */
  release(): Promise<void>;
}

export interface AcpLaunch extends Command {
  /** The `_meta` of `session/new`, through which some agents take their settings. */
  sessionMeta: Record<string, unknown>;
}

export interface Launch extends Command {
  receipt: Receipt;
  drive(terminal: DrivenTerminal, onState: (state: AgentState) => void): Driver;
}

export type ScreenReader = Pick<Screen, "view" | "spans">;
export type ScreenView = ReturnType<Screen["view"]>;

export interface DrivenTerminal {
  pid: number;
  /** The PTY's device, such as /dev/pts/3. */
  ttyPath: string;
  /** The name of the foreground process. */
  foregroundName(): string;
  /** Brings the screen up to all that the process has printed. False if some of that may be held back. */
  catchUp(): boolean;
  screen: ScreenReader;
  /** Queues a turn that no fence refuses, for a first prompt that is typed. `drive` may call it at once. */
  turn(work: (turn: Turn) => Promise<void>): Promise<void>;
}

/** Sole use of a terminal's input. */
export interface Turn {
  /** Aborted, with the refusal as its reason, by a fence before the first write, and by a stop or an exit at any time. */
  signal: AbortSignal;
  /** Resolves once the kernel has taken every byte. The first call commits the turn. */
  write(data: string): Promise<void>;
}

/** Knows how to talk to one running program. Its errors are `BatonError`s, and a refusal means that it wrote nothing. */
export interface Driver {
  prompt(text: string, deadlineMs: number, turn: Turn): Promise<void>;
  clearDraft(turn: Turn): Promise<void>;
  /** Every chunk of output, after the screen was given it. */
  sawOutput(bytes: Uint8Array): void;
  /** All input as it is written, but not the emulator's answers. */
  sawInput(bytes: Uint8Array): void;
  dispose(): void;
}
