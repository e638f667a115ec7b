import { KIB, MIB } from "../../protocol/limits.ts";
import type { ClientFrame, Writer } from "../../protocol/terminal-frames.ts";
import { BINARY_INPUT_HEADER_BYTES } from "../../protocol/terminal-socket.ts";

export type Input = string | Uint8Array;

/** Input that will never be sent again. */
export type LostInput = {
  reason: "too-old" | "no-control" | "queue-full" | "closed";
  data: Input[];
  /** True if it was on its way when the connection failed, and so may have been typed after all. */
  maybeTyped: boolean;
};

/** In characters or bytes, whichever the input came in. */
export const INPUT_QUEUE_MAX_LENGTH = MIB;
/** Small enough that a slow uplink still earns an acknowledgement within each probe. */
const PIECE_MAX_LENGTH = 16 * KIB;

type Entry = { seq: number; data: Input; atMs: number; sent: boolean };
type Wire = ClientFrame | Uint8Array<ArrayBuffer>;

function toWire({ seq, data }: Entry): Wire {
  if (typeof data === "string") return { type: "input", data, seq };
  const frame = new Uint8Array(BINARY_INPUT_HEADER_BYTES + data.length);
  new DataView(frame.buffer).setUint32(0, seq);
  frame.set(data, BINARY_INPUT_HEADER_BYTES);
  return frame;
}

/** A copy, since the caller may reuse its buffer, and never half of a surrogate pair. */
function piece(data: Input, start: number): Input {
  const end = start + PIECE_MAX_LENGTH;
  if (typeof data !== "string") return new Uint8Array(data.subarray(start, end));
  return data.slice(start, (data.codePointAt(end - 1) ?? 0) > 0xffff ? end - 1 : end);
}

/** Numbers input and keeps it until the sidecar has it, so that it is typed once or reported. No I/O and no clock. */
export class InputQueue {
  readonly #id: number;
  readonly #maxAgeMs: number;
  readonly #send: (frame: Wire) => void;
  readonly #report: (lost: LostInput) => void;
  #entries: Entry[] = [];
  #length = 0;
  #typed = 0;
  #last = 0;
  #held = true;

  constructor(id: number, maxAgeMs: number, send: (frame: Wire) => void, report: (lost: LostInput) => void) {
    this.#id = id;
    this.#maxAgeMs = maxAgeMs;
    this.#send = send;
    this.#report = report;
  }

  get writer(): Writer {
    return { id: this.#id, typed: this.#typed };
  }

  /** When the oldest input that is still to be typed was written. */
  get oldestAtMs(): number | undefined {
    return this.#entries.find((entry) => entry.data.length > 0)?.atMs;
  }

  /** Takes all of the data, or reports it and takes none. */
  push(data: Input, nowMs: number): boolean {
    if (this.#length + data.length > INPUT_QUEUE_MAX_LENGTH) {
      this.#report({ reason: "queue-full", data: [data], maybeTyped: false });
      return false;
    }
    this.#length += data.length;
    for (let start = 0; start < data.length; ) {
      const entry = { seq: ++this.#last, data: piece(data, start), atMs: nowMs, sent: !this.#held };
      start += entry.data.length;
      this.#entries.push(entry);
      if (entry.sent) this.#send(toWire(entry));
    }
    return true;
  }

  /** Sends nothing more until the gateway asks for a resend. */
  hold(): void {
    this.#held = true;
  }

  typed(seq: number): void {
    const taken = this.#entries.splice(0, Math.max(0, seq - this.#typed));
    for (const entry of taken) this.#length -= entry.data.length;
    this.#typed += taken.length;
  }

  resend(seq: number, nowMs: number): void {
    this.typed(seq);
    for (const entry of this.#entries) entry.sent = false;
    // All of it goes, not only the old part: the end of a command without its beginning is another command.
    if (nowMs - (this.oldestAtMs ?? nowMs) > this.#maxAgeMs) this.abandon("too-old");
    this.#held = false;
    for (const entry of this.#entries) {
      entry.sent = true;
      this.#send(toWire(entry));
    }
  }

  /** Reports what is queued. Its numbers stay, to be used up with empty data. */
  abandon(reason: LostInput["reason"]): void {
    const lost = this.#entries.filter((entry) => entry.data.length > 0);
    const data = lost.map((entry) => entry.data);
    for (const entry of lost) entry.data = "";
    this.#length = 0;
    if (lost.length > 0) this.#report({ reason, data, maybeTyped: lost.some((entry) => entry.sent) });
  }
}
