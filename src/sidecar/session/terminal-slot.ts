import { BatonError } from "../../protocol/errors.ts";
import type { Size } from "../../protocol/fields.ts";
import type { Exit } from "../../protocol/interactive.ts";
import type { Action, SessionDown, SessionUp, StartAction, Started } from "../../protocol/session-link.ts";
import { encodeOutput, type InputFrame } from "../../protocol/session-link-frames.ts";
import type { Log } from "../contracts.ts";
import { type Recorder, send } from "../driving/index.ts";
import type { Secrets } from "../secrets.ts";
import { type Launching, startTerminal } from "../terminal/start.ts";
import type { Terminal, TerminalHost } from "../terminal/terminal.ts";
import { Writers } from "../terminal/writers.ts";

export type TerminalAction = Extract<Action, { kind: "start" | "prompt" | "clear-draft" | "input" | "send" | "stop" }>;
export type TerminalMessage = Extract<
  SessionDown,
  { type: "fence" | "resize" | "sync" | "unwatch" | "drawn" | "writer" }
>;

export type SlotHost = Launching & {
  sessionId: string;
  log: Log;
  send(message: SessionUp): void;
  sendBinary(bytes: Uint8Array, written?: () => void): void;
  secrets: Secrets;
  /** Begins a recording, if this start is to have one. */
  record(terminal: Terminal, asked: boolean | undefined): Recorder | undefined;
  exited(): void;
};

/** A session's one terminal, live or exited, as its Session object addresses it. */
export class TerminalSlot {
  terminal: Terminal | undefined;
  /** The exit that has been reported. It outlasts the terminal's screen. */
  #ended: { incarnationId: string; exit: Exit; size: Size; offset: number } | undefined;
  readonly #host: SlotHost;
  readonly #writers: Writers;
  /** Catch-ups are large, so each is made only when the one before has left. */
  #syncs: { id: number; from?: number | undefined }[] = [];
  #sendingCatchUp = false;
  #wanted = false;
  #recorder: Recorder | undefined;
  #lastMark = "";
  #releaseSecrets: (() => void) | undefined;
  #lastRefusal: { writer: number; error: BatonError } | undefined;

  constructor(host: SlotHost) {
    this.#host = host;
    this.#writers = new Writers(host.send);
  }

  get incarnationId(): string | undefined {
    return this.terminal?.incarnationId ?? this.#ended?.incarnationId;
  }

  get isLive(): boolean {
    return this.terminal !== undefined && this.#ended === undefined;
  }

  perform(action: TerminalAction): unknown {
    switch (action.kind) {
      case "start":
        return this.#start(action);
      case "prompt":
        return this.#target(action).prompt(action.generation, action.text, action.deadlineMs);
      case "clear-draft":
        return this.#target(action).clearDraft(action.generation);
      case "input":
        return this.#target(action).type({ generation: action.generation, bytes: Buffer.from(action.data) });
      case "send":
        return send(this.#target(action), action);
      case "stop":
        return this.#stop(action.incarnationId, action.generation);
    }
  }

  handle(message: TerminalMessage): void {
    switch (message.type) {
      case "fence":
        this.terminal?.fence(message);
        this.#markControl(message);
        break;
      case "resize":
        if (this.#host.launcher.givesTty) this.terminal?.resize(message.generation, message);
        break;
      case "sync":
        this.#wanted = true;
        this.#syncs.push(message);
        this.#nextCatchUp();
        break;
      case "unwatch":
        this.#wanted = false;
        this.terminal?.pump.unwatch(message.hold);
        break;
      case "drawn":
        this.terminal?.pump.drawn(message.offset, message.pacer);
        break;
      case "writer":
        this.#writers.announce(message.writer);
        break;
      default:
        message satisfies never;
    }
  }

  input({ generation, writer, seq, bytes }: InputFrame): void {
    if (seq > 0 && !this.#writers.take(writer, seq)) return;
    if (bytes.length === 0) return;
    const dropped = (error: BatonError): void => this.#refuse(writer, error);
    try {
      if (!this.terminal) throw new BatonError("INVALID_STATE", "The process has exited.");
      this.terminal.type({ generation, bytes, dropped });
    } catch (error) {
      if (!(error instanceof BatonError)) throw error;
      dropped(error);
    }
  }

  /** Tells a new link what it may have missed. */
  linked(): void {
    const { terminal } = this;
    if (terminal) this.#host.send({ type: "size", ...terminal.screen.size });
    if (terminal?.agent) this.#host.send({ type: "agent", agent: terminal.agent });
    this.#sendExit();
  }

  unlinked(): void {
    this.#syncs = [];
    this.handle({ type: "unwatch", hold: true });
  }

  /** Frees an exited terminal's screen. */
  forgetScreen(): void {
    if (this.isLive) return;
    this.terminal?.dispose();
    this.#releaseSecrets?.();
    this.#recorder = undefined;
    this.terminal = undefined;
  }

  async #start(action: StartAction): Promise<Started> {
    if (this.isLive) throw new BatonError("CONFLICT", "This session's process is still running. Stop it first.");
    const { sessionId, log, sendBinary } = this.#host;
    const host: TerminalHost = {
      sessionId,
      log,
      send: this.#host.send,
      output: (frame) => sendBinary(encodeOutput(frame)),
    };
    const { terminal, started } = await startTerminal(this.#host, host, action);
    this.forgetScreen();
    this.terminal = terminal;
    this.#releaseSecrets = this.#host.secrets.hold(action.secretNames.map((name) => action.env[name]));
    this.#ended = undefined;
    this.#syncs = [];
    this.#recorder = this.#host.record(terminal, action.record);
    const { incarnationId, pid } = terminal;
    log("info", "session.started", { sessionId, incarnationId, pid, kind: action.launch.kind });
    void terminal.exited.then((exit) => {
      log("info", "session.exited", { sessionId, incarnationId, ...exit });
      terminal.pump.flush();
      this.#writers.report();
      this.#ended = { incarnationId, exit, size: terminal.screen.size, offset: terminal.screen.end };
      this.#sendExit();
      this.#host.exited();
    });
    return started;
  }

  async #stop(incarnationId: string, generation: number | undefined): Promise<{ effect: "stopped" | "not_live" }> {
    const stopped = this.terminal?.incarnationId === incarnationId && (await this.terminal.stop(generation));
    return { effect: stopped ? "stopped" : "not_live" };
  }

  #target({ incarnationId }: { incarnationId: string }): Terminal {
    if (this.terminal?.incarnationId === incarnationId) return this.terminal;
    throw new BatonError("INVALID_STATE", "That process has exited.");
  }

  #markControl({ generation, open, holderId }: Extract<SessionDown, { type: "fence" }>): void {
    const mark = open ? `control: ${holderId} (generation ${generation})` : "control: released";
    // Every new link repeats the fence.
    if (mark !== this.#lastMark) this.#recorder?.mark(mark);
    this.#lastMark = mark;
  }

  #sendExit(): void {
    if (this.#ended)
      this.#host.send({ type: "exit", incarnationId: this.#ended.incarnationId, exit: this.#ended.exit });
  }

  /** A queue that is emptied drops many inputs for one reason, and the writer hears it once. */
  #refuse(writer: number, error: BatonError): void {
    if (this.#lastRefusal?.writer === writer && this.#lastRefusal.error.message === error.message) return;
    this.#lastRefusal = { writer, error };
    queueMicrotask(() => {
      this.#lastRefusal = undefined;
    });
    this.#host.send({ type: "refused", writer, error: error.failure });
  }

  #nextCatchUp(): void {
    const sync = this.#sendingCatchUp ? undefined : this.#syncs.shift();
    if (!sync) return;
    const { terminal } = this;
    const { size, offset } = this.#ended ?? { size: { cols: 1, rows: 1 }, offset: 0 };
    const gone = { kind: "catch-up", id: sync.id, ...size, offset, repaintBytes: 0, bytes: new Uint8Array() } as const;
    const frame = terminal?.pump.catchUp(sync.id, sync.from) ?? gone;
    if (this.#wanted) terminal?.pump.watch();
    this.#sendingCatchUp = true;
    this.#host.sendBinary(encodeOutput(frame), () => {
      this.#sendingCatchUp = false;
      // Each repaint takes a while, and input should get its turn between them.
      if (this.#syncs.length > 0) setImmediate(() => this.#nextCatchUp());
    });
  }
}
