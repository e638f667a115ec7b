import { CHUNK_MAX_BYTES, encodeFrame, type Frame, malformed, NO_BYTES } from "./tunnel-frames.ts";
import { costOf, FRAME_COST_BYTES, type Pool, WINDOW_BASE_BYTES, WINDOW_FULL_BYTES, Window } from "./tunnel-window.ts";

/** The most body that can travel with its head. */
export const INLINE_MAX_BYTES = WINDOW_BASE_BYTES - FRAME_COST_BYTES;

/** A body to send. `read` gives undefined at the end. It may give more than `wantedBytes`, and reuse its last chunk. */
export type Source = { read(wantedBytes: number): Promise<Uint8Array | undefined>; cancel(): void };

/** What the streams of one link share. */
export type Wire = { epoch: number; pool: Pool; send(message: Uint8Array): void };

export type StreamEvents = {
  /** The peer's head. `whole` is its body if that came in the same frame; otherwise call `body()`. */
  head(text: string, whole: Uint8Array | undefined): void;
  /** The peer's body has been read to its end. */
  drained?(): void;
  /** Called once, however the stream ends. */
  closed(error: Error | undefined): void;
};

/** One request and its answer, as either end sees them: a head and a body out, a head and a body in. */
export class TunnelStream {
  readonly #wire: Wire;
  readonly #id: number;
  readonly #events: StreamEvents;
  #closed = false;

  #headSent = false;
  #creditBytes = WINDOW_BASE_BYTES;
  #mostCreditBytes = WINDOW_BASE_BYTES;
  #source: Source | undefined;
  #wakeSender: (() => void) | undefined;

  #inbound: "head" | "body" | "ended" = "head";
  readonly #window: Window;
  #queue: Uint8Array[] = [];
  #controller: ReadableStreamDefaultController<Uint8Array> | undefined;
  #wanted = false;

  constructor(wire: Wire, id: number, events: StreamEvents) {
    this.#wire = wire;
    this.#id = id;
    this.#events = events;
    this.#window = new Window(wire.pool);
  }

  /** Until then the peer knows nothing of a stream that this end began. */
  get headSent(): boolean {
    return this.#headSent;
  }

  get receivedAll(): boolean {
    return this.#inbound === "ended";
  }

  /** Sends a head and its body. With `gather`, the head waits for a short body so that the two are one message. */
  async send(head: object, source: Source | undefined, gather: boolean): Promise<void> {
    if (this.#closed) return source?.cancel();
    this.#source = source;
    const first = source && gather ? await gatherInline(source) : { bytes: NO_BYTES, end: !source };
    if (this.#closed) return;
    const inline = first.bytes.subarray(0, INLINE_MAX_BYTES);
    this.#creditBytes -= costOf(inline);
    this.#emit({ kind: "head", text: JSON.stringify(head), bytes: inline, end: first.end });
    this.#headSent = true;
    if (source && !first.end) await this.#pump(source, first.bytes.subarray(inline.length));
    this.#source = undefined;
  }

  async #pump(source: Source, first: Uint8Array): Promise<void> {
    let held: Uint8Array | undefined = first;
    while (!this.#closed) {
      const roomBytes = Math.min(this.#creditBytes - FRAME_COST_BYTES, CHUNK_MAX_BYTES);
      if (!held) return this.#emit({ kind: "data", bytes: NO_BYTES, end: true });
      // The receiver holds back under a quarter of its window, so more is on its way, and slivers need not be sent.
      if (this.#creditBytes < this.#mostCreditBytes / 2) {
        await new Promise<void>((resolve) => {
          this.#wakeSender = resolve;
        });
      } else if (held.length === 0) {
        held = await source.read(roomBytes);
      } else {
        const bytes = held.subarray(0, roomBytes);
        held = held.subarray(bytes.length);
        this.#creditBytes -= costOf(bytes);
        this.#emit({ kind: "data", bytes, end: false });
      }
    }
  }

  /** Throws if the peer breaks the protocol. */
  receive(frame: Frame): void {
    if (frame.kind === "reset") {
      this.close(new Error("The other end of the tunnel gave up this stream."));
    } else if (frame.kind === "credit") {
      this.#creditBytes += frame.credit;
      this.#mostCreditBytes = Math.max(this.#mostCreditBytes, this.#creditBytes);
      if (this.#creditBytes > WINDOW_FULL_BYTES) throw malformed("grants more than a window");
      this.#wakeSender?.();
    } else {
      if (this.#inbound !== (frame.kind === "head" ? "head" : "body")) throw malformed("is out of order");
      if (!this.#window.admit(frame.bytes)) throw malformed("exceeds its credit");
      this.#inbound = frame.end ? "ended" : "body";
      const whole = frame.kind === "head" && frame.end;
      if (!whole && frame.bytes.length > 0) this.#queue.push(frame.bytes);
      if (frame.kind === "head") this.#events.head(frame.text, whole ? frame.bytes : undefined);
      else this.#deliver();
    }
  }

  /** The peer's body. Credit goes back only as it is read. */
  body(cancelled: () => void): ReadableStream<Uint8Array> {
    const source = {
      start: (controller: ReadableStreamDefaultController<Uint8Array>): void => {
        this.#controller = controller;
      },
      pull: (): void => {
        this.#wanted = true;
        this.#deliver();
      },
      cancel: (): void => {
        this.#controller = undefined;
        cancelled();
      },
    };
    return new ReadableStream<Uint8Array>(source, { highWaterMark: 0 });
  }

  #deliver(): void {
    const controller = this.#controller;
    if (!controller) return;
    const bytes = this.#wanted ? this.#queue.shift() : undefined;
    if (bytes) {
      this.#wanted = false;
      const credit = this.#window.consume(bytes);
      if (credit > 0 && this.#inbound === "body") this.#emit({ kind: "credit", credit });
      controller.enqueue(bytes);
    }
    if (this.#controller && this.#inbound === "ended" && this.#queue.length === 0) {
      this.#controller = undefined;
      controller.close();
      this.#events.drained?.();
    }
  }

  /** Ends the stream at both ends. */
  reset(error: Error): void {
    if (this.#closed) return;
    const known = this.#headSent || this.#inbound !== "head";
    this.close(error);
    if (known) this.#emit({ kind: "reset" });
  }

  /** Ends the stream at this end. A body that is still being read fails; it never just stops short. */
  close(error?: Error): void {
    if (this.#closed) return;
    this.#closed = true;
    this.#queue = [];
    this.#window.release();
    this.#controller?.error(error ?? new Error("The answer was complete before this body was read."));
    this.#controller = undefined;
    this.#source?.cancel();
    this.#wakeSender?.();
    this.#events.closed(error);
  }

  #emit(frame: DistributiveOmit<Frame, "epoch" | "stream">): void {
    this.#wire.send(encodeFrame({ ...frame, epoch: this.#wire.epoch, stream: this.#id }));
  }
}

type DistributiveOmit<Union, Keys extends PropertyKey> = Union extends unknown ? Omit<Union, Keys> : never;

async function gatherInline(source: Source): Promise<{ bytes: Uint8Array; end: boolean }> {
  let bytes = NO_BYTES;
  while (bytes.length <= INLINE_MAX_BYTES) {
    const chunk = await source.read(INLINE_MAX_BYTES + 1 - bytes.length);
    if (!chunk) return { bytes, end: true };
    bytes = concat(bytes, chunk);
  }
  return { bytes, end: false };
}

function concat(first: Uint8Array, second: Uint8Array): Uint8Array {
  const both = new Uint8Array(first.length + second.length);
  both.set(first);
  both.set(second, first.length);
  return both;
}
