import type { Caller } from "../../../protocol/caller.ts";
import type { Size } from "../../../protocol/fields.ts";
import { MIB, OUTPUT_FRAME_MAX_BYTES, SOCKET_OUTLIVES_TOKEN_MS } from "../../../protocol/limits.ts";
import type { Role, ServerFrame, Writer } from "../../../protocol/terminal-frames.ts";
import { BATON_PROTOCOL, type SocketProtocol } from "../../../protocol/terminal-socket.ts";
import { characterBoundary } from "../../../protocol/utf8.ts";
import type { Later } from "../later.ts";

// Past this a socket that reads nothing is sent nothing, whatever it goes on asking for.
const SEND_QUEUE_MAX_BYTES = 8 * MIB;
// The pace assumed for a socket that neither acknowledges nor has shown a send queue.
const BLIND_BYTES_PER_MS = 4096;

/** Where a viewer stands in the output. */
export type Feed =
  | { state: "waiting"; from?: number }
  | { state: "syncing"; id: number; from?: number }
  | { state: "live"; offset: number }
  | { state: "behind" };

export type Seat = {
  role: Role;
  /** The claim that a writer is bound to, or on a plain terminal the session's generation. */
  generation: number;
  feed: Feed;
  /** When it last attached, took the claim or became the typist. */
  activeAtMs: number;
  stalled?: boolean;
  /** A resize that is waiting for a link. */
  size?: Size;
};

/** All that a viewer keeps through hibernation. */
export type ViewerRecord = {
  id: number;
  protocol: SocketProtocol;
  caller: Caller;
  writer?: Writer;
  seat?: Seat;
  sentBytes: number;
  ackedBytes: number;
  closed?: boolean;
};

export type Seated = Viewer & { record: { seat: Seat } };

/** One terminal socket. */
export class Viewer {
  readonly socket: WebSocket;
  readonly record: ViewerRecord;
  /** Frames that came while an earlier one, such as `init`, was still being served. */
  backlog: { frames: (string | ArrayBuffer)[]; bytes: number } | undefined;
  initTimer: ReturnType<typeof setTimeout> | undefined;
  /** The record of its attach, which must be made before it is closed. */
  recording: Later | undefined;
  #reportsQueue = false;
  #blindUntilMs = 0;

  constructor(socket: WebSocket, record: ViewerRecord) {
    this.socket = socket;
    this.record = record;
  }

  get caller(): Caller {
    return this.record.caller;
  }

  /** Whether it speaks baton.v1. */
  get extended(): boolean {
    return this.record.protocol === BATON_PROTOCOL;
  }

  get writerId(): number {
    return this.record.writer?.id ?? this.record.id;
  }

  get expiresAtMs(): number {
    return (this.caller.token?.expiresAtMs ?? Number.POSITIVE_INFINITY) + SOCKET_OUTLIVES_TOKEN_MS;
  }

  /** Output that was sent and, as far as can be told, not yet drawn. */
  get lagBytes(): number {
    const { sentBytes, ackedBytes } = this.record;
    if (this.extended) return Math.max(0, sentBytes - ackedBytes);
    if (this.#reportsQueue) return this.socket.bufferedAmount;
    return Math.max(0, Math.round((this.#blindUntilMs - Date.now()) * BLIND_BYTES_PER_MS));
  }

  isSeated(): this is Seated {
    return this.record.seat !== undefined && !this.record.closed;
  }

  send(frame: ServerFrame): void {
    this.#send(JSON.stringify(frame));
  }

  /** Sends a frame that only baton.v1 has. */
  notify(frame: ServerFrame | string): void {
    if (this.extended) this.#send(typeof frame === "string" ? frame : JSON.stringify(frame));
  }

  typed(seq: number, resend: boolean | undefined): void {
    if (this.record.writer) this.record.writer.typed = seq;
    this.notify({ type: "typed", seq, resend });
  }

  sendOutput(bytes: Uint8Array): void {
    let rest = bytes;
    while (rest.length > OUTPUT_FRAME_MAX_BYTES) {
      const cut = characterBoundary(rest, OUTPUT_FRAME_MAX_BYTES);
      this.#send(rest.subarray(0, cut));
      rest = rest.subarray(cut);
    }
    if (rest.length > 0) this.#send(rest);
    this.record.sentBytes += bytes.length;
    if (this.extended || this.#reportsQueue) return;
    this.#reportsQueue = this.socket.bufferedAmount > 0;
    this.#blindUntilMs = Math.max(this.#blindUntilMs, Date.now()) + bytes.length / BLIND_BYTES_PER_MS;
  }

  store(record: ViewerRecord = this.record): void {
    this.socket.serializeAttachment(record);
  }

  stopInitTimer(): void {
    if (this.initTimer !== undefined) clearTimeout(this.initTimer);
  }

  close(code: number, reason: string): void {
    this.stopInitTimer();
    this.recording?.hurry();
    this.record.closed = true;
    this.store();
    this.socket.close(code, reason);
  }

  #send(data: string | Uint8Array): void {
    const { socket } = this;
    if (socket.readyState !== WebSocket.OPEN) return;
    if (socket.bufferedAmount > SEND_QUEUE_MAX_BYTES) socket.close(1013, "The client is not reading");
    else socket.send(data);
  }
}
