import { randomInt } from "node:crypto";
import { bearerProtocol } from "../../src/protocol/bearer.ts";
import { ACK_EVERY_BYTES, ACK_IDLE_MS } from "../../src/protocol/limits.ts";
import type { ClientFrame, InitFrame, ServerFrame } from "../../src/protocol/terminal-frames.ts";
import { BATON_PROTOCOL } from "../../src/protocol/terminal-socket.ts";
import { SIZE, Viewer, type ViewerOptions } from "./viewer.ts";

export type BatonTerminal = { socketUrl: string; token: string; init: Partial<InitFrame> };

/** `baton.v1` as the SDK speaks it: numbered input, and acknowledgements of what was drawn. */
export class BatonViewer extends Viewer {
  private seq = 0;
  private acked = 0;
  private idleAck: NodeJS.Timeout | undefined;

  constructor({ socketUrl, token, init }: BatonTerminal, options: ViewerOptions = {}) {
    super(socketUrl, [bearerProtocol(token), BATON_PROTOCOL], options);
    const writer = { id: randomInt(1, 2 ** 47), typed: 0 };
    this.socket.on("open", () => this.send({ ...SIZE, writer, ...init, type: "init" }));
  }

  type(data: string): void {
    this.send({ type: "input", data, seq: ++this.seq });
  }

  protected receive(data: Buffer, binary: boolean): void {
    if (binary) {
      this.write(data, () => this.drew());
      return;
    }
    const frame: ServerFrame = JSON.parse(String(data));
    if (frame.type === "error") throw new Error(`${frame.code}: ${frame.message}`);
  }

  private drew(): void {
    if (this.bytesDrawn - this.acked >= ACK_EVERY_BYTES) this.ack();
    else this.idleAck ??= setTimeout(() => this.ack(), ACK_IDLE_MS);
  }

  private ack(): void {
    clearTimeout(this.idleAck);
    this.idleAck = undefined;
    this.acked = this.bytesDrawn;
    this.send({ type: "ack", bytes: this.acked });
  }

  private send(frame: ClientFrame): void {
    this.socket.send(JSON.stringify(frame));
  }
}
