import { dial } from "#websocket";
import { BatonError } from "../../protocol/error-table.ts";
import { HEARTBEAT_MS, HOUR_MS, SECOND_MS } from "../../protocol/limits.ts";
import type { ClientFrame, ServerFrame } from "../../protocol/terminal-frames.ts";
import { CLOSE, PING } from "../../protocol/terminal-socket.ts";
import type { Credential } from "../credential.ts";
import { isPassing, unreachable } from "../errors.ts";
import { backoffMs } from "../retry.ts";
import type { Socket } from "../websocket.ts";

export type LinkOptions = {
  /** A connection that is silent for two of these is dead. The default is 20 s. */
  heartbeatMs?: number;
  /** How often a live socket is given a new token. The default is an hour; a socket outlives its token by 12. */
  tokenRefreshMs?: number;
};

export type LinkHandlers = {
  open(): void;
  frame(frame: ServerFrame): void;
  binary(bytes: Uint8Array): void;
  /** The socket is gone, and unless `final` another will be dialled. */
  down(error: BatonError, final: boolean): void;
};

const PROBE_MS = 5 * SECOND_MS;
/** Only a socket that lasted this long resets the backoff, so that one that is cut at once is not hammered. */
const STEADY_MS = 2 * SECOND_MS;

type Timer = ReturnType<typeof setTimeout>;

/** One socket at a time to one URL: dials it, checks that it lives, keeps its token fresh, and dials it again. */
export class Link {
  readonly #url: string;
  readonly #credential: Credential;
  readonly #handlers: LinkHandlers;
  readonly #heartbeatMs: number;
  readonly #tokenRefreshMs: number;
  /** Rises whenever a dial is abandoned, so that its late events are ignored. */
  #epoch = 0;
  #socket?: Socket;
  #openedAtMs?: number;
  #failures = 0;
  /** Counts what arrived, so that a timer can tell silence with no clock read per frame. */
  #heard = 0;
  /** The last frame, if it was an error: a close that follows it has it for its cause. */
  #cause?: BatonError;
  #redial?: Timer;
  #heartbeat?: Timer;
  #refresh?: Timer;
  #probe?: Timer;

  constructor(url: string, credential: Credential, handlers: LinkHandlers, options: LinkOptions) {
    this.#url = url;
    this.#credential = credential;
    this.#handlers = handlers;
    this.#heartbeatMs = options.heartbeatMs ?? HEARTBEAT_MS;
    this.#tokenRefreshMs = options.tokenRefreshMs ?? HOUR_MS;
    void this.#dial();
  }

  get isOpen(): boolean {
    return this.#openedAtMs !== undefined;
  }

  /** Dropped unless the socket is open. Whatever must arrive is sent again after the next `open`. */
  send(frame: ClientFrame | Uint8Array<ArrayBuffer>): void {
    if (this.isOpen) this.#socket?.send(frame instanceof Uint8Array ? frame : JSON.stringify(frame));
  }

  /** Finds out now, not at the next heartbeat, whether the gateway is there. */
  probe(): void {
    if (this.#redial) this.redial();
    else if (this.isOpen && !this.#probe) {
      const heard = this.#heard;
      this.#socket?.send(PING);
      this.#probe = setTimeout(() => {
        this.#probe = undefined;
        if (this.#heard === heard) this.#silent();
      }, PROBE_MS);
    }
  }

  redial(): void {
    this.close();
    void this.#dial();
  }

  close(): void {
    this.#socket?.close();
    this.#reset();
  }

  async #dial(): Promise<void> {
    const epoch = this.#epoch;
    this.#beat();
    try {
      // Always awaited, so that a connection closed in the turn that made it dials nothing.
      const secret = await this.#credential.get();
      if (epoch !== this.#epoch) return;
      this.#socket = dial(this.#url, secret, {
        open: () => epoch === this.#epoch && this.#opened(),
        text: (text) => epoch === this.#epoch && this.#text(text),
        binary: (bytes) => {
          if (epoch !== this.#epoch) return;
          this.#heard++;
          this.#handlers.binary(bytes);
        },
        close: (code, detail) => epoch === this.#epoch && this.#closed(code, detail),
      });
    } catch (error) {
      if (epoch !== this.#epoch) return;
      // Anything else is the runtime's refusal to dial, as of plain `ws:` from a secure page.
      this.#down(error instanceof BatonError ? error : this.#lost((error as Error).message), !isPassing(error));
    }
  }

  #beat(): void {
    let heard = -1;
    this.#heartbeat = setInterval(() => {
      if (this.#heard === heard) return this.#silent();
      heard = this.#heard;
      if (this.isOpen) this.#socket?.send(PING);
    }, this.#heartbeatMs);
  }

  #opened(): void {
    this.#heard++;
    this.#openedAtMs = Date.now();
    if (this.#credential.renewable) this.#refresh = setInterval(() => void this.#refreshToken(), this.#tokenRefreshMs);
    this.#handlers.open();
  }

  async #refreshToken(): Promise<void> {
    this.#credential.forget();
    try {
      this.send({ type: "token", token: await this.#credential.get() });
    } catch {
      // The socket outlives its token by many refreshes, and a redial reports a provider that keeps failing.
    }
  }

  #text(text: string): void {
    this.#heard++;
    let frame: ServerFrame;
    try {
      frame = JSON.parse(text);
    } catch {
      return;
    }
    this.#cause = frame?.type === "error" ? BatonError.from(frame) : undefined;
    if (frame) this.#handlers.frame(frame);
  }

  #closed(code: number, detail: string): void {
    const cause = code === 1006 ? undefined : this.#cause;
    if (code === CLOSE.refreshToken) this.#credential.forget();
    const final = code === CLOSE.giveUp || (code === CLOSE.refreshToken && !this.#credential.renewable);
    this.#down(cause ?? this.#lost(detail || `closed with ${code}`), final);
  }

  #silent(): void {
    this.#socket?.drop();
    // A provider that hangs is asked again.
    if (!this.#socket) this.#credential.forget();
    this.#down(this.#lost("timed out"), false);
  }

  #lost(why: string): BatonError {
    return unreachable(this.#url.replace(/^ws/, "http"), new Error(why));
  }

  #down(error: BatonError, final: boolean): void {
    if (Date.now() - (this.#openedAtMs ?? Date.now()) >= STEADY_MS) this.#failures = 0;
    this.#reset();
    if (!final) this.#redial = setTimeout(() => this.redial(), backoffMs(this.#failures++));
    this.#handlers.down(error, final);
  }

  #reset(): void {
    this.#epoch++;
    clearTimeout(this.#redial);
    clearTimeout(this.#probe);
    clearInterval(this.#heartbeat);
    clearInterval(this.#refresh);
    this.#redial = this.#probe = this.#socket = this.#openedAtMs = this.#cause = undefined;
  }
}
