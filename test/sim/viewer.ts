import { InputQueue } from "../../src/client/connection/input-queue.ts";
import { OutputCursor } from "../../src/client/connection/output-cursor.ts";
import { sessionStub } from "../../src/durable/env.ts";
import type { Control } from "../../src/protocol/interactive.ts";
import { DEFAULT_SIZE } from "../../src/protocol/limits.ts";
import { upgradeHeaders } from "../../src/protocol/objects.ts";
import type { ClientFrame, ServerFrame } from "../../src/protocol/terminal-frames.ts";
import { BATON_PROTOCOL, CLOSE } from "../../src/protocol/terminal-socket.ts";
import type { TokenCaller } from "../../src/protocol/tokens.ts";
import { ADDRESS } from "./gateway.ts";
import { outputBetween, type View } from "./history.ts";
import type { End } from "./network.ts";
import type { Scene } from "./scene.ts";
import type { TerminalClient } from "./terminal-client.ts";

const INPUT_MAX_AGE_MS = 30_000;
const REDIALS = 20;

/** Without an incarnation it joins whatever is there, or spawns a plain terminal that ends once it is left alone. */
export type Wish = { incarnationId?: string; observe: boolean; detachTimeoutMs?: number };

/** A person at a terminal, with the SDK's own input queue and output cursor. It redials until it is told to give up. */
export class Viewer {
  socket: End | undefined;
  drawing = true;
  readonly #scene: Scene;
  readonly #terminals: TerminalClient;
  readonly #caller: TokenCaller;
  readonly #wish: Wish;
  readonly #view: View;
  readonly #cursor = new OutputCursor();
  readonly #input: InputQueue;
  #control: Control | undefined;
  #writes: boolean;
  #redials = 0;
  #over = false;
  #mayBeTaking = false;
  #bytes = { received: 0, acked: 0, repaintLeft: 0 };

  constructor(terminals: TerminalClient, wish: Wish) {
    const { held, client } = terminals;
    const { scene } = client;
    this.#scene = scene;
    this.#terminals = terminals;
    this.#caller = client.caller;
    this.#wish = wish;
    this.#control = held?.target.incarnationId === wish.incarnationId ? held?.control : undefined;
    this.#writes = this.#control !== undefined;
    this.#view = { executionId: "", faults: [], mostUnackedBytes: 0 };
    this.#bind(wish.incarnationId);
    const send = (frame: ClientFrame | Uint8Array): void => this.#send(frame as ClientFrame);
    this.#input = new InputQueue(scene.history.views.push(this.#view), INPUT_MAX_AGE_MS, send, ({ data }) => {
      for (const act of scene.history.acts) if (data.includes(act.text as string)) act.writerId = undefined;
    });
    this.#dial();
  }

  /** An observer types too, straight onto the socket, which must come to nothing. */
  type(): void {
    const { executionId } = this.#view;
    if (this.#over || !executionId || (!this.#writes && (this.#mayBeTaking || !this.#wish.observe))) return;
    const text = this.#scene.newText("key");
    const generations = this.#control ? [this.#control.generation] : [];
    const tokenId = this.#caller.token.id;
    const act = this.#terminals.client.act({ kind: "key", executionId, generations, text, tokenId });
    act.forged = !this.#writes;
    if (act.forged) {
      this.#send({ type: "input", data: text });
      return;
    }
    act.writerId = this.#input.writer.id;
    this.#input.push(text, this.#scene.clock.nowMs);
  }

  take(): void {
    if (this.#writes) return;
    this.#mayBeTaking = true;
    this.#send({ type: "take", operationId: this.#scene.newText("take"), holderId: "person" });
  }

  draw(): void {
    if (!this.drawing || this.#bytes.acked === this.#bytes.received) return;
    this.#bytes.acked = this.#bytes.received;
    this.#send({ type: "ack", bytes: this.#bytes.acked });
  }

  /** Notes how far it got, if it believes that it has seen everything. */
  finish(): void {
    if (this.socket?.open && !this.#over && this.#view.executionId) this.#view.finalOffset = this.#cursor.offset ?? -1;
  }

  #send(frame: ClientFrame): void {
    this.socket?.send(JSON.stringify(frame));
  }

  #bind(incarnationId: string | undefined): void {
    const process = this.#scene.history.processes.find((each) => each.incarnationId === incarnationId);
    this.#wish.incarnationId = incarnationId;
    this.#view.executionId = process?.executionId ?? "";
    if (process?.plain) this.#terminals.sawPlain(process.executionId);
  }

  #dial(): void {
    const headers = upgradeHeaders({
      kind: "viewer",
      address: ADDRESS,
      caller: this.#caller,
      protocol: BATON_PROTOCOL,
    });
    this.#scene.gateway.upgrade(
      this.#caller,
      ({ env }) => sessionStub(env, ADDRESS).fetch("http://session/", { headers }),
      (result) => (result?.ok ? this.#opened(result.value) : this.#closed(result ? CLOSE.giveUp : 1006)),
    );
  }

  #opened(socket: End): void {
    const { incarnationId, ...wish } = this.#wish;
    const { writer } = this.#input;
    this.socket = socket;
    this.#bytes = { received: 0, acked: 0, repaintLeft: 0 };
    const claim = this.#control && { incarnationId, control: this.#control };
    const resume = incarnationId === undefined ? undefined : { incarnationId, offset: this.#cursor.offset };
    this.#send({ type: "init", ...DEFAULT_SIZE, ...claim, ...wish, resume, writer, command: `writer-${writer.id}` });
    socket.listen({
      message: (data) => (typeof data === "string" ? this.#frame(JSON.parse(data)) : this.#output(data)),
      closed: (code) => this.#closed(code),
    });
  }

  #closed(code: number): void {
    this.socket = undefined;
    this.#input.hold();
    this.#over ||= code === CLOSE.giveUp || ++this.#redials > REDIALS;
    if (!this.#over) this.#scene.clock.after(this.#scene.clock.random() * 500, () => this.#dial());
  }

  #frame(frame: ServerFrame): void {
    const nowMs = this.#scene.clock.nowMs;
    if (frame.type === "ready") this.#bind(frame.incarnationId);
    if (frame.type === "ready" || frame.type === "role") this.#holds(frame, frame.type === "role");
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
    if (frame.repaintBytes === 0 && frame.offset !== (this.#cursor.offset ?? 0)) {
      this.#view.faults.push(`a viewer at ${this.#cursor.offset} was moved to ${frame.offset} with no repaint`);
    }
    this.#cursor.sync(frame.offset, frame.repaintBytes);
    this.#bytes.repaintLeft = frame.repaintBytes;
  }

  #holds({ role, control }: { role?: string; control?: Control }, isNews: boolean): void {
    const { clock } = this.#scene;
    const { executionId } = this.#view;
    this.#control = control;
    this.#writes = role === "writer";
    if (!this.#writes) {
      this.#input.hold();
      this.#input.abandon("no-control");
    } else if (control && isNews) {
      const target = { executionId, incarnationId: this.#wish.incarnationId as string, refDigest: control.refDigest };
      const answer = { kind: "happened", tokenId: "", sentAtMs: 0, atMs: clock.nowMs } as const;
      this.#terminals.held = { target, control };
      this.#terminals.client.act({ kind: "claim", executionId, generations: [control.generation], answers: [answer] });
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
