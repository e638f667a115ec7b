import type { BatonError } from "../../protocol/error-table.ts";
import type { Size } from "../../protocol/fields.ts";
import type { Control } from "../../protocol/interactive.ts";
import type { InitFrame } from "../../protocol/terminal-frames.ts";
import type { Credential } from "../credential.ts";
import type { LostInput } from "./input-queue.ts";
import type { LinkOptions } from "./link.ts";
import type { ConnectionStatus } from "./status.ts";

/** Something that draws output and says when it has. An xterm.js terminal and `process.stdout` both fit. */
export type Screen = { write(bytes: Uint8Array, drawn: () => void): unknown };

export type AttachOptions = LinkOptions &
  Partial<Size> &
  Pick<InitFrame, "command" | "cwd" | "env" | "detachTimeoutMs"> & {
    /** The process runs no faster than this draws. */
    screen?: Screen;
    onOutput?: (bytes: Uint8Array) => void;
    /** Rejoin this process, and never start another. */
    incarnationId?: string;
    /** Only watch, until `take()`. */
    observe?: boolean;
    /** Take control of an interactive session while attaching. */
    take?: boolean;
    /** Attach under a claim that you already hold, or watch if it is no longer valid. Needs `incarnationId`. */
    control?: Control;
    /** The name that others see when this connection takes control. */
    holderId?: string;
    /** The lease of a claim that this connection takes, renewed while it is attached. The default is 60 s. */
    leaseSeconds?: number;
    /** Input that has waited longer for a connection is reported and not typed. The default is 30 s. */
    inputMaxAgeMs?: number;
    /** Closes the connection, at any time in its life. */
    signal?: AbortSignal;
  };

export type ConnectionEvents = {
  status: ConnectionStatus;
  output: Uint8Array;
  /** The output that follows is for a screen of this size. With `repaintBytes`, that much of it redraws the screen. */
  size: Size & { repaintBytes?: number };
  /** The claim was granted, renewed or lost. */
  control: Control | undefined;
  inputLost: LostInput;
  /** A refusal that left the connection open, such as of input past the terminal's queue. */
  error: BatonError;
};

export type Endpoint = {
  url: string;
  credential: Credential;
  retryForMs: number;
  /** Gives up a claim when there is no socket to do it on. */
  release(control: Control): Promise<unknown>;
};
