import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { WebSocket } from "ws";

export const SIZE = { cols: 120, rows: 40 };
export const PROMPT = "READY>";

export type ViewerOptions = {
  /** Without it the viewer draws what arrives at once. */
  drawBytesPerSecond?: number;
  /** The client's own address, by which a shaped link picks out its traffic. */
  localAddress?: string;
  /** A relay's port, to dial in place of the server's. */
  port?: number;
};

type Drawing = { bytes: Buffer; drawn: (() => void) | undefined };
type Watch = { marker: Buffer; found(): void; failed(error: Error): void };

const WAIT_MAX_MS = 60_000;
const DRAW_SLICE_BYTES = 16 * 1024;
const NOTHING = Buffer.alloc(0);

/** What the servers' clients share: one `ws` socket, and a screen that "draws" by looking for a marker. */
export abstract class Viewer implements Disposable {
  bytesDrawn = 0;
  readonly socket: WebSocket;
  private readonly drawBytesPerSecond: number | undefined;
  private readonly undrawn: Drawing[] = [];
  private watch: Watch | undefined;
  private tail: Buffer = NOTHING;

  constructor(address: string, protocols: string[], { drawBytesPerSecond, localAddress, port }: ViewerOptions) {
    const url = new URL(address);
    if (port) url.port = String(port);
    this.drawBytesPerSecond = drawBytesPerSecond;
    // Floods compress to almost nothing, which would measure zlib and not the link.
    this.socket = new WebSocket(url, protocols, { perMessageDeflate: false, localAddress });
    this.socket.on("message", (data: Buffer, binary) => this.receive(data, binary));
    this.socket.on("error", (error) => this.watch?.failed(error));
    this.socket.on("close", (code, reason) => this.watch?.failed(new Error(`${url} closed: ${code} ${reason}`)));
  }

  abstract type(text: string): void;
  protected abstract receive(data: Buffer, binary: boolean): void;

  /** Resolves when this text is next drawn. */
  shown(marker: string): Promise<void> {
    this.tail = NOTHING;
    const { promise, resolve, reject } = Promise.withResolvers<void>();
    const timer = setTimeout(() => reject(new Error(`"${marker}" never appeared.`)), WAIT_MAX_MS);
    this.watch = { marker: Buffer.from(marker), found: resolve, failed: reject };
    return promise.finally(() => clearTimeout(timer));
  }

  typeUntil(text: string, marker: string): Promise<void> {
    this.type(text);
    return this.shown(marker);
  }

  /** Runs a command, and gives the line that marked its end. The quotes keep the command's echo from matching. */
  async run(command: string): Promise<string> {
    const id = Math.random().toString(36).slice(2, 8);
    await this.typeUntil(`${command}; echo END''${id}\r`, `END${id}`);
    return `END${id}`;
  }

  /** Leaves politely, and waits until the server has let go. */
  async leave(): Promise<void> {
    this.socket.close();
    await once(this.socket, "close");
  }

  [Symbol.dispose](): void {
    this.watch = undefined;
    this.undrawn.length = 0;
    this.socket.terminate();
  }

  /** The counterpart of xterm.js's `write(data, callback)`. */
  protected write(bytes: Buffer, drawn?: () => void): void {
    if (this.drawBytesPerSecond === undefined) {
      this.draw(bytes);
      drawn?.();
    } else if (this.undrawn.push({ bytes, drawn }) === 1) {
      void this.drawSlowly(this.drawBytesPerSecond);
    }
  }

  private async drawSlowly(bytesPerSecond: number): Promise<void> {
    let dueAt = performance.now();
    for (let next = this.undrawn[0]; next; next = this.undrawn[0]) {
      for (let start = 0; start < next.bytes.length; start += DRAW_SLICE_BYTES) {
        const slice = next.bytes.subarray(start, start + DRAW_SLICE_BYTES);
        dueAt += (slice.length / bytesPerSecond) * 1000;
        if (dueAt - performance.now() >= 1) await sleep(dueAt - performance.now());
        this.draw(slice);
      }
      this.undrawn.shift();
      next.drawn?.();
    }
  }

  private draw(bytes: Buffer): void {
    this.bytesDrawn += bytes.length;
    if (!this.watch) return;
    const { marker, found } = this.watch;
    const seam = Buffer.concat([this.tail, bytes.subarray(0, marker.length)]);
    this.tail = (bytes.length > marker.length ? bytes : seam).subarray(-marker.length);
    if (!seam.includes(marker) && !bytes.includes(marker)) return;
    this.watch = undefined;
    found();
  }
}
