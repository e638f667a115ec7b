import type { IncomingMessage } from "node:http";
import { WebSocket } from "ws";
import { BatonError, ErrorBody } from "../../protocol/errors.ts";
import { HEARTBEAT_MS, KIB, MIB, SECOND_MS } from "../../protocol/limits.ts";
import { BOOT_ID_HEADER, LINK_VERSION, LINK_VERSION_HEADER } from "../../protocol/sandbox-link.ts";
import { PING, PONG } from "../../protocol/terminal-socket.ts";
import { messageOf } from "../log.ts";
import { redialDelayMs } from "./redial.ts";

const DIAL_DEADLINE_MS = 15 * SECOND_MS;
/** With the wait for the next heartbeat, this is less than two of them. */
const ANSWER_DEADLINE_MS = 0.75 * HEARTBEAT_MS;
/** For a link that there is already reason to doubt. */
const DOUBTED_DEADLINE_MS = 3 * SECOND_MS;
const CLOSE_DEADLINE_MS = 2 * SECOND_MS;
/** A link that opens and is dropped at once must not reset the backoff. */
const LASTING_MS = 5 * SECOND_MS;
const MESSAGE_MAX_BYTES = 32 * MIB;
const REFUSAL_MAX_CHARS = 64 * KIB;

/** Where and as whom this boot dials. The token changes when it is rotated. */
export type Dialler = { gateway: string; bootId: string; token(): string };

export type LinkEvents = {
  opened(): void;
  /** If either throws, the link is dropped. */
  text(text: string): void;
  binary(bytes: Buffer): void;
  /** A link ended or a dial failed, and another will follow. The gateway's own refusal is a `BatonError`. */
  down(cause: Error): void;
};

/** A WebSocket to the gateway that redials until it is closed. What is sent while it is down is dropped. */
export class Link {
  readonly #dialler: Dialler;
  readonly #path: string;
  readonly #firstRedialMs: number;
  readonly #events: LinkEvents;
  #socket: WebSocket | undefined;
  #failures = 0;
  #openedAtMs: number | undefined;
  /** The next dial, the dial's deadline or the heartbeat: one applies at a time. */
  #timer: NodeJS.Timeout | undefined;
  #answerDue: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(dialler: Dialler, path: string, firstRedialMs: number, events: LinkEvents) {
    this.#dialler = dialler;
    this.#path = path;
    this.#firstRedialMs = firstRedialMs;
    this.#events = events;
  }

  get isOpen(): boolean {
    return this.#socket?.readyState === WebSocket.OPEN;
  }

  /** Dials now if the link is down, and otherwise makes it show that it is alive. */
  ensure(): void {
    if (this.#closed) return;
    if (this.isOpen) this.#ping(DOUBTED_DEADLINE_MS);
    else this.#failures = 0;
    if (!this.#socket) this.#dial();
  }

  /** `written` is called once the system has taken the message, or the link has ended. */
  send(message: string | Uint8Array, written?: () => void): void {
    if (this.isOpen) this.#socket?.send(message, written);
    else written?.();
  }

  /** Resolves once the gateway has read all that was sent, or cannot be waited for. */
  async close(): Promise<void> {
    this.#closed = true;
    const socket = this.#release();
    if (socket?.readyState !== WebSocket.OPEN) return socket?.terminate();
    const deadline = setTimeout(() => socket.terminate(), CLOSE_DEADLINE_MS);
    await new Promise((resolve) => socket.once("close", resolve).close(1000));
    clearTimeout(deadline);
  }

  #dial(): void {
    const { gateway, bootId, token } = this.#dialler;
    const socket = new WebSocket(gateway + this.#path, {
      headers: { authorization: `Bearer ${token()}`, [LINK_VERSION_HEADER]: LINK_VERSION, [BOOT_ID_HEADER]: bootId },
      perMessageDeflate: false,
      maxPayload: MESSAGE_MAX_BYTES,
      // Masks keep a web page's bytes from confusing a proxy. With a zero mask, ws copies and changes nothing.
      generateMask: (mask) => mask.fill(0),
    });
    const fail = (cause: Error): void => {
      if (socket === this.#socket) this.#fail(cause);
    };
    this.#socket = socket;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => fail(new Error("The gateway did not answer the dial.")), DIAL_DEADLINE_MS);
    socket.on("error", fail);
    socket.on("close", (code) => fail(new Error(`The link was closed with code ${code}.`)));
    socket.on("unexpected-response", (_, response) => void readRefusal(response).then(fail, fail));
    socket.on("open", () => {
      clearTimeout(this.#timer);
      this.#timer = setInterval(() => this.#ping(ANSWER_DEADLINE_MS), HEARTBEAT_MS);
      this.#openedAtMs = performance.now();
      this.#events.opened();
    });
    socket.on("message", (data: Buffer, binary) => {
      if (socket !== this.#socket) return;
      try {
        this.#receive(data, binary);
      } catch (error) {
        fail(new Error(`A message from the gateway could not be handled: ${messageOf(error)}`));
      }
    });
  }

  #receive(data: Buffer, binary: boolean): void {
    const text = binary ? undefined : data.toString();
    // Only the answer shows that what we send arrives. Other messages show that it may just be queued behind them.
    this.#answerDue?.refresh();
    if (text === undefined) this.#events.binary(data);
    else if (text !== PONG) this.#events.text(text);
    else this.#answered();
  }

  #answered(): void {
    clearTimeout(this.#answerDue);
    this.#answerDue = undefined;
  }

  #ping(deadlineMs: number): void {
    this.send(PING);
    this.#answerDue ??= setTimeout(() => this.#fail(new Error("The gateway stopped answering.")), deadlineMs);
  }

  #fail(cause: Error): void {
    if (this.#openedAtMs !== undefined && performance.now() - this.#openedAtMs >= LASTING_MS) this.#failures = 0;
    this.#release()?.terminate();
    this.#timer = setTimeout(() => this.#dial(), redialDelayMs(this.#firstRedialMs, this.#failures++, Math.random()));
    this.#events.down(cause);
  }

  #release(): WebSocket | undefined {
    const socket = this.#socket;
    this.#socket = this.#openedAtMs = undefined;
    clearTimeout(this.#timer);
    this.#answered();
    return socket;
  }
}

async function readRefusal(response: IncomingMessage): Promise<Error> {
  let body = "";
  for await (const chunk of response.setEncoding("utf8")) {
    body += chunk;
    if (body.length > REFUSAL_MAX_CHARS) break;
  }
  return refusalOf(response.statusCode ?? 0, body);
}

/** Only the gateway's own word counts as a refusal. A proxy's 404 must not read as "your sandbox is deleted". */
export function refusalOf(status: number, body: string): Error {
  try {
    return BatonError.from(ErrorBody.parse(JSON.parse(body)).error);
  } catch {
    return new Error(`The gateway's address answered with HTTP ${status}, and not as Baton does.`);
  }
}
