import { expect } from "vitest";
import { ServerFrame } from "../../src/protocol/terminal-frames.ts";

/** What workerd's sockets and those of `ws` have in common. */
type Socket = {
  send(data: string | Uint8Array): void;
  close(code?: number): void;
  addEventListener(type: "message", listener: (event: { data: unknown }) => void): void;
  addEventListener(type: "close", listener: (event: { code: number }) => void): void;
};

type FrameOf<Type> = Extract<ServerFrame, { type: Type }>;

/** A terminal socket spoken to frame by frame. It acknowledges nothing by itself. */
export class WireSocket<Raw extends Socket = Socket> {
  readonly socket: Raw;
  readonly closed: Promise<number>;
  readonly frames: ServerFrame[] = [];
  /** The type of each frame in order, with `binary` for output. */
  readonly order: string[] = [];
  /** Each binary frame, decoded alone. */
  readonly chunks: string[] = [];
  receivedBytes = 0;
  readonly #read = new Set<ServerFrame>();

  /** The socket's `binaryType` must be `arraybuffer`. */
  constructor(socket: Raw) {
    this.socket = socket;
    this.closed = new Promise((resolve) => socket.addEventListener("close", ({ code }) => resolve(code)));
    socket.addEventListener("message", ({ data }) => {
      if (typeof data === "string") {
        const frame = ServerFrame.parse(JSON.parse(data));
        this.frames.push(frame);
        this.order.push(frame.type);
        return;
      }
      this.receivedBytes += (data as ArrayBuffer).byteLength;
      this.chunks.push(new TextDecoder().decode(data as ArrayBuffer));
      this.order.push("binary");
    });
  }

  get output(): string {
    return this.chunks.join("");
  }

  send(frame: object): void {
    this.socket.send(JSON.stringify(frame));
  }

  type(data: string): void {
    this.send({ type: "input", data });
  }

  /** Sends `init`, and gives `ready` or the error that came in its place. */
  init(fields: object = {}): Promise<FrameOf<"ready" | "error">> {
    this.send({ type: "init", cols: 80, rows: 24, ...fields });
    return this.next("ready", "error");
  }

  /** The first unread frame of one of these types. */
  async next<Type extends ServerFrame["type"]>(...types: Type[]): Promise<FrameOf<Type>> {
    const find = (): ServerFrame | undefined =>
      this.frames.find((frame) => types.includes(frame.type as Type) && !this.#read.has(frame));
    await expect.poll(find, { message: `a frame of type ${types.join(" or ")}` }).toBeDefined();
    const frame = find() as FrameOf<Type>;
    this.#read.add(frame);
    return frame;
  }

  async shows(text: string): Promise<void> {
    await expect.poll(() => this.output).toContain(text);
  }

  /** Resolves once the gateway has served every frame sent so far. */
  async settled(): Promise<void> {
    this.send({ type: "renew" });
    await this.next("renewed");
  }
}
