import { EventEmitter } from "node:events";
import type { Failure } from "../../src/protocol/errors.ts";
import { BOOT_ID_HEADER } from "../../src/protocol/sandbox-link.ts";
import type { Data, End } from "./network.ts";

export type Dialling = {
  /** Gives the socket, the gateway's refusal, or nothing if the dial was lost. */
  dial(path: string, headers: Record<string, string>, answered: (answer: End | Failure | undefined) => void): void;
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

  constructor(path: string, { headers }: { headers: Record<string, string> }) {
    super();
    const { network } = WebSocket;
    this.#turn = (run) => network.turn(headers[BOOT_ID_HEADER] as string, run);
    network.dial(path, headers, (answer) => {
      if (!answer) this.#turn(() => this.emit("error", new Error("The dial was lost.")));
      else if ("code" in answer) this.#refused(answer);
      else if (this.readyState !== 0) answer.cut();
      else this.#opened(answer);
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

  #refused(error: Failure): void {
    const response = { setEncoding: () => [JSON.stringify({ success: false, error })] };
    this.#turn(() => this.emit("unexpected-response", undefined, response));
  }

  #opened(end: End): void {
    this.#end = end;
    this.#turn(() => {
      if (this.readyState !== 0) return;
      this.readyState = WebSocket.OPEN;
      this.emit("open");
    });
    end.listen({
      message: (data) => this.#turn(() => this.emit("message", Buffer.from(data), typeof data !== "string")),
      closed: (code) => this.#turn(() => this.#closed(code)),
    });
  }

  #closed(code: number): void {
    this.readyState = 3;
    this.emit("close", code);
  }
}
