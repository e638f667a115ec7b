import { EventEmitter } from "node:events";
import { BOOT_ID_HEADER } from "../../src/protocol/sandbox-link.ts";
import type { Data, End } from "./network.ts";

export type Dialling = {
  dial(bootId: string, answered: (end: End | undefined) => void): void;
  /** Runs something in a later turn of the sidecar that dialled. */
  turn(bootId: string, run: () => void): void;
};

/** What the sidecar gets for `ws` in the simulation. */
export class WebSocket extends EventEmitter {
  static readonly OPEN = 1;
  static network: Dialling;
  readyState = 0;
  #end: End | undefined;
  readonly #turn: (run: () => void) => void;

  constructor(_url: string, { headers }: { headers: Record<string, string> }) {
    super();
    const { network } = WebSocket;
    const bootId = headers[BOOT_ID_HEADER] as string;
    this.#turn = (run) => network.turn(bootId, run);
    network.dial(bootId, (end) => {
      if (this.readyState !== 0) end?.cut();
      else if (end) this.#opened(end);
      else this.#turn(() => this.emit("error", new Error("The dial was refused.")));
    });
  }

  send(data: Data, written?: () => void): void {
    this.#end?.send(data);
    if (written) this.#turn(written);
  }

  close(code: number): void {
    this.#end?.close(code);
    this.#turn(() => this.#closed(code));
  }

  terminate(): void {
    this.readyState = 3;
    this.#end?.cut();
  }

  #opened(end: End): void {
    this.#end = end;
    end.listener = {
      message: (data) => this.#turn(() => this.emit("message", Buffer.from(data), typeof data !== "string")),
      closed: (code) => this.#turn(() => this.#closed(code)),
    };
    this.#turn(() => {
      if (this.readyState !== 0) return;
      this.readyState = WebSocket.OPEN;
      this.emit("open");
    });
    if (!end.open) end.listener.closed(1006);
  }

  #closed(code: number): void {
    this.readyState = 3;
    this.emit("close", code);
  }
}
