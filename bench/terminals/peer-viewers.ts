// Each peer's wire protocol, with the flow control and the thresholds of the web page that it ships.
import { SIZE, Viewer, type ViewerOptions } from "./viewer.ts";

const TTYD = { data: "0", pause: "2", resume: "3", blockBytes: 100_000, highWater: 10, lowWater: 4 };

/** ttyd pauses its server while more than ten blocks wait to be drawn. */
export class TtydViewer extends Viewer {
  private blockBytes = 0;
  private blocksWaiting = 0;

  constructor(port: number, options: ViewerOptions) {
    super(`ws://127.0.0.1:${port}/ws`, ["tty"], options);
    this.socket.on("open", () => this.send(JSON.stringify({ AuthToken: "", columns: SIZE.cols, rows: SIZE.rows })));
  }

  type(text: string): void {
    this.send(TTYD.data + text);
  }

  protected receive(message: Buffer): void {
    if (message[0] !== TTYD.data.charCodeAt(0)) return;
    const bytes = message.subarray(1);
    this.blockBytes += bytes.length;
    if (this.blockBytes <= TTYD.blockBytes) {
      this.write(bytes);
      return;
    }
    this.blockBytes = 0;
    if (++this.blocksWaiting > TTYD.highWater) this.send(TTYD.pause);
    this.write(bytes, () => {
      if (--this.blocksWaiting < TTYD.lowWater) this.send(TTYD.resume);
    });
  }

  private send(message: string): void {
    this.socket.send(Buffer.from(message));
  }
}

const SOCKET_IO = { opened: "0", ping: "2", pong: "3", connect: "40", event: "42" };
const WETTY_COMMIT_CHARS = 262_144;

/** WeTTY speaks Socket.IO, and commits each 256 Ki characters once they are drawn. */
export class WettyViewer extends Viewer {
  private uncommitted = 0;

  constructor(port: number, options: ViewerOptions) {
    super(`ws://127.0.0.1:${port}/socket.io/?EIO=4&transport=websocket`, [], options);
  }

  type(text: string): void {
    this.emit("input", text);
  }

  protected receive(data: Buffer): void {
    const packet = String(data);
    if (packet.startsWith(SOCKET_IO.opened)) this.socket.send(SOCKET_IO.connect);
    if (packet === SOCKET_IO.ping) this.socket.send(SOCKET_IO.pong);
    if (!packet.startsWith(SOCKET_IO.event)) return;
    const [event, text]: [string, string] = JSON.parse(packet.slice(SOCKET_IO.event.length));
    if (event === "login") this.emit("resize", SIZE);
    if (event !== "data") return;
    this.uncommitted += text.length;
    // Its page commits one block a message at most, and so falls behind on larger messages. This commits all that is due.
    const due = this.uncommitted - (this.uncommitted % WETTY_COMMIT_CHARS);
    this.uncommitted -= due;
    this.write(Buffer.from(text), due > 0 ? () => this.emit("commit", due) : undefined);
  }

  private emit(event: string, value: unknown): void {
    this.socket.send(SOCKET_IO.event + JSON.stringify([event, value]));
  }
}
