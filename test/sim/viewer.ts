import { InputQueue } from "../../src/client/connection/input-queue.ts";
import { OutputCursor } from "../../src/client/connection/output-cursor.ts";
import type { Caller } from "../../src/protocol/caller.ts";
import type { Control } from "../../src/protocol/interactive.ts";
import { DEFAULT_SIZE } from "../../src/protocol/limits.ts";
import type { ClientFrame, ServerFrame } from "../../src/protocol/terminal-frames.ts";
import { BATON_PROTOCOL, CLOSE } from "../../src/protocol/terminal-socket.ts";
import { type Client, newText, type Scene, type Target } from "./client.ts";
import { outputBetween, type View } from "./history.ts";
import type { End } from "./network.ts";
import { ADDRESS } from "./sandbox-model.ts";

const INPUT_MAX_AGE_MS = 30_000;
const REDIALS = 20;

/** A person at a terminal, with the SDK's own input queue and output cursor. It redials until it is told to give up. */
export class Viewer {
  socket: End | undefined;
  drawing = true;
  readonly #scene: Scene;
  readonly #client: Client;
  readonly #caller: Required<Caller>;
  readonly #target: Target;
  readonly #view: View;
  readonly #cursor = new OutputCursor();
  readonly #input: InputQueue;
  #control: Control | undefined;
  #redials = 0;
  #over = false;
  #mayBeTaking = false;
  #bytes = { received: 0, acked: 0, repaintLeft: 0 };

  constructor(scene: Scene, client: Client, target: Target) {
    this.#scene = scene;
    this.#client = client;
    this.#caller = client.caller;
    this.#target = target;
    this.#control = client.held?.target.executionId === target.executionId ? client.held.control : undefined;
    this.#view = { executionId: target.executionId, faults: [], mostUnackedBytes: 0 };
    const send = (frame: ClientFrame | Uint8Array): void => this.#send(frame as ClientFrame);
    this.#input = new InputQueue(scene.history.views.push(this.#view), INPUT_MAX_AGE_MS, send, ({ data }) => {
      for (const act of scene.history.acts) if (data.includes(act.text as string)) act.writerId = undefined;
    });
    this.#dial();
  }

  /** An observer types too, straight onto the socket, which must come to nothing. */
  type(): void {
    if (this.#over || (!this.#control && this.#mayBeTaking)) return;
    const text = newText("key");
    const act = this.#client.act("key", this.#target.executionId, [this.#control?.generation ?? 0], text);
    act.tokenId = this.#caller.token.id;
    act.forged = !this.#control;
    if (act.forged) {
      this.#send({ type: "input", data: text });
      return;
    }
    act.writerId = this.#input.writer.id;
    this.#input.push(text, this.#scene.clock.nowMs);
  }

  take(): void {
    if (this.#control) return;
    this.#mayBeTaking = true;
    this.#send({ type: "take", operationId: newText("take"), holderId: "person" });
  }

  draw(): void {
    if (!this.drawing || this.#bytes.acked === this.#bytes.received) return;
    this.#bytes.acked = this.#bytes.received;
    this.#send({ type: "ack", bytes: this.#bytes.acked });
  }

  /** Notes how far it got, if it believes that it has seen everything. */
  finish(): void {
    if (this.socket?.open && !this.#over) this.#view.finalOffset = this.#cursor.offset ?? -1;
  }

  #send(frame: ClientFrame): void {
    this.socket?.send(JSON.stringify(frame));
  }

  #dial(): void {
    const { host, network } = this.#scene;
    const upgrade = { kind: "viewer", address: ADDRESS, caller: this.#caller, protocol: BATON_PROTOCOL } as const;
    network.call<End>(
      (reply) => host.upgrade(upgrade, reply),
      (socket) => (socket?.open ? this.#opened(socket) : this.#closed(1006)),
    );
  }

  #opened(socket: End): void {
    const { incarnationId } = this.#target;
    this.socket = socket;
    this.#bytes = { received: 0, acked: 0, repaintLeft: 0 };
    socket.listener = {
      message: (data) => (typeof data === "string" ? this.#frame(JSON.parse(data)) : this.#output(data)),
      closed: (code) => this.#closed(code),
    };
    const claim = this.#control && { incarnationId, control: this.#control };
    const resume = { incarnationId, offset: this.#cursor.offset };
    this.#send({ type: "init", ...DEFAULT_SIZE, ...claim, observe: true, resume, writer: this.#input.writer });
  }

  #closed(code: number): void {
    this.socket = undefined;
    this.#input.hold();
    this.#over ||= code === CLOSE.giveUp || ++this.#redials > REDIALS;
    if (!this.#over) this.#scene.clock.after(this.#scene.clock.random() * 500, () => this.#dial());
  }

  #frame(frame: ServerFrame): void {
    const nowMs = this.#scene.clock.nowMs;
    if (frame.type === "ready" || frame.type === "role") this.#holds(frame.control, frame.type === "role");
    if (frame.type === "sidecar" && !frame.online) this.#input.hold();
    if (frame.type === "typed" && frame.resend) this.#input.resend(frame.seq, nowMs);
    if (frame.type === "typed" && !frame.resend) this.#input.typed(frame.seq);
    if (frame.type === "error" && frame.code === "PROCESS_OUTPUT_GAP") this.#over = true;
    if (frame.type === "exit") {
      // A lost process's last output died with its sidecar.
      if (frame.reason !== "lost") this.finish();
      this.#over = true;
    }
    if (frame.type !== "sync") return;
    if (frame.repaintBytes === 0 && frame.offset !== this.#cursor.offset) {
      this.#view.faults.push(`a viewer at ${this.#cursor.offset} was moved to ${frame.offset} with no repaint`);
    }
    this.#cursor.sync(frame.offset, frame.repaintBytes);
    this.#bytes.repaintLeft = frame.repaintBytes;
  }

  #holds(control: Control | undefined, isNews: boolean): void {
    const { clock } = this.#scene;
    this.#control = control;
    if (!control) {
      this.#input.hold();
      this.#input.abandon("no-control");
    } else if (isNews) {
      this.#client.held = { target: this.#target, control };
      const answer = { kind: "happened", tokenId: "", sentAtMs: clock.nowMs, atMs: clock.nowMs } as const;
      this.#client.act("claim", this.#target.executionId, [control.generation]).answers.push(answer);
    }
  }

  #output(bytes: Uint8Array): void {
    const view = this.#view;
    const output = bytes.subarray(Math.min(bytes.length, this.#bytes.repaintLeft));
    this.#bytes.repaintLeft -= bytes.length - output.length;
    this.#bytes.received += bytes.length;
    this.#cursor.received(bytes.length);
    const end = this.#cursor.offset ?? 0;
    if (output.length > 0 && !outputBetween(end - output.length, end).equals(output)) {
      view.faults.push(`the output before ${end} is not what the process printed there`);
    }
    view.mostUnackedBytes = Math.max(view.mostUnackedBytes, this.#bytes.received - this.#bytes.acked);
    view.lastOutput = { atMs: this.#scene.clock.nowMs, tokenId: this.#caller.token.id };
    this.draw();
  }
}
