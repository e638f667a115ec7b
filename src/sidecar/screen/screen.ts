import type { Size } from "../../protocol/fields.ts";
import { CATCH_UP_MAX_BYTES, KIB, MIB, SECOND_MS, WINDOW_MAX_BYTES } from "../../protocol/limits.ts";
import { characterBoundary } from "../../protocol/utf8.ts";
import { fitSize } from "./emulator.ts";
import { Filter, STRING_MAX_BYTES } from "./filter.ts";
import { Follower } from "./follower.ts";
import { repaint } from "./repaint.ts";
import { Ring } from "./ring.ts";
import { PaintedScrollback } from "./scrollback.ts";
import { type Rows, rowsOf, type ScreenView, type Span, spansOf, viewOf } from "./view.ts";

export type { ScreenView, Span } from "./view.ts";

/** One write can release a whole string on top of a full window. */
export const RING_BYTES = WINDOW_MAX_BYTES + STRING_MAX_BYTES + 256 * KIB;
/** How far the emulator may trail. The further, the more of a flood it can skip. */
const LAG_MAX_BYTES = MIB;
const WRITE_MAX_BYTES = 64 * KIB;
const WAITING_STOPS_MAX = 1024;
const QUIET_MS = 20;
/** How long the emulator keeps the thread in one turn, and for a reader who is waiting. */
const TURN_MS = 4;
const READER_MS = 100;
/** After a reader has waited in vain, the next ones take the screen as it is. */
const READER_REST_MS = SECOND_MS;
const PARTIAL_CHARACTER_MS = SECOND_MS;

export type ScreenHost = {
  /** The answer to a query, for the PTY. */
  reply(bytes: Uint8Array): void;
  /** While true the emulator or the recorder is too far behind, and the PTY should not be read. */
  busy(busy: boolean): void;
};

export type Repaint = Size & { bytes: Uint8Array; offset: number };

/**
 * One terminal's output and what it looks like. A write is only filtered and stored; the emulator follows when output
 * pauses, or when a query, a resize, a reader or its distance from the end calls for it.
 */
export class Screen {
  readonly #host: ScreenHost;
  readonly #ring = new Ring(RING_BYTES);
  readonly #filter: Filter;
  readonly #follower: Follower;
  readonly #scrollback: PaintedScrollback;
  readonly #listeners = new Set<() => void>();
  readonly #resizeListeners = new Set<(size: Size) => void>();
  readonly #quiet = setTimeout(() => this.#work(this.end), QUIET_MS).unref();
  #partialCharacter: NodeJS.Timeout | undefined;
  #turn: NodeJS.Immediate | undefined;
  #readersWaitAgainAtMs = 0;
  #busy = false;
  #lagging = false;
  #held = false;
  #paused = false;
  #size: Size;

  constructor(size: Size, host: ScreenHost) {
    this.#host = host;
    this.#size = fitSize(size);
    this.#follower = new Follower(this.#ring, this.#size);
    this.#scrollback = new PaintedScrollback(this.#follower.emulator);
    this.#filter = new Filter({
      show: (bytes, plain) => this.#append(bytes, plain),
      ask: (query) => this.#follower.noteQuery(query),
    });
  }

  /** The real size, which has fewer rows than were asked for if the area was too large. */
  get size(): Size {
    return this.#size;
  }

  /** The oldest offset that can be read. */
  get start(): number {
    return this.#ring.start;
  }

  /** Always between characters and between sequences. */
  get end(): number {
    return this.#ring.end;
  }

  /** Calls the listener whenever `end` has grown. Gives the function that stops it. */
  onOutput(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  onResize(listener: (size: Size) => void): () => void {
    this.#resizeListeners.add(listener);
    return () => this.#resizeListeners.delete(listener);
  }

  write(bytes: Uint8Array): void {
    for (let at = 0; at < bytes.length; at += WRITE_MAX_BYTES) {
      const before = this.end;
      this.#filter.write(bytes.length > WRITE_MAX_BYTES ? bytes.subarray(at, at + WRITE_MAX_BYTES) : bytes);
      this.#announce(before);
    }
    this.#awaitRestOfCharacter();
    if (this.#behind && !this.#turn) this.#work(0);
  }

  /** While the PTY is not being read, the rest of a character may be waiting in it, however long that lasts. */
  notePaused(paused: boolean): void {
    if (paused === this.#paused) return;
    this.#paused = paused;
    this.#awaitRestOfCharacter();
  }

  /** Stops waiting for the rest of a character. */
  finish(): void {
    const before = this.end;
    this.#filter.flush();
    this.#announce(before);
  }

  /** Ends on a character boundary. The result may share the ring's memory: copy it before the next write. */
  read(from: number, maxBytes: number = Number.POSITIVE_INFINITY): Uint8Array {
    const to = Math.min(this.end, from + maxBytes);
    const bytes = this.#ring.slice(from, to);
    return to === this.end ? bytes : bytes.subarray(0, characterBoundary(bytes));
  }

  resize(size: Size): Size {
    const fitted = fitSize(size);
    if (fitted.cols === this.#size.cols && fitted.rows === this.#size.rows) return this.#size;
    this.#size = fitted;
    this.#follower.noteResize(fitted);
    if (!this.#turn) this.#work(0);
    for (const listener of this.#resizeListeners) listener(fitted);
    return fitted;
  }

  /** Together with the output from `offset` on, it fits in one catch-up. */
  repaint(): Repaint {
    this.#catchUp();
    const { emulator, offset } = this.#follower;
    return {
      ...this.#size,
      offset,
      bytes: repaint(emulator, this.#scrollback, CATCH_UP_MAX_BYTES - (this.end - offset)),
    };
  }

  /** `offset` is how much of the output it shows. */
  view(): ScreenView & { offset: number } {
    this.#catchUp();
    return { ...viewOf(this.#follower.emulator, this.#size), offset: this.#follower.offset };
  }

  /** The end of the scrollback, as it was at the last `view`. */
  rowsAbove(count: number): Rows {
    return rowsOf(this.#follower.emulator, -count, 0);
  }

  /** A visible row, with its attributes. */
  spans(y: number): Span[] {
    this.#catchUp();
    return spansOf(this.#follower.emulator, y);
  }

  /** For the recorder, when the ring is about to overwrite what it has yet to save. */
  hold(held: boolean): void {
    this.#held = held;
    this.#tellHost();
  }

  dispose(): void {
    clearTimeout(this.#quiet);
    clearTimeout(this.#partialCharacter);
    clearImmediate(this.#turn);
    this.#listeners.clear();
  }

  #append(bytes: Uint8Array, plain: boolean): void {
    const from = this.end;
    const evictedTo = from + bytes.length - RING_BYTES;
    // Only a host that kept writing while told to wait gets here.
    if (evictedTo > this.#follower.offset) this.#follower.advance(evictedTo, Number.POSITIVE_INFINITY);
    this.#ring.append(bytes);
    if (plain) this.#follower.notePlain(from, this.end);
  }

  #awaitRestOfCharacter(): void {
    clearTimeout(this.#partialCharacter);
    const waiting = this.#filter.holdsPartialCharacter && !this.#paused;
    this.#partialCharacter = waiting ? setTimeout(() => this.finish(), PARTIAL_CHARACTER_MS).unref() : undefined;
  }

  #announce(before: number): void {
    if (this.end === before) return;
    for (const listener of this.#listeners) listener();
    this.#quiet.refresh();
  }

  get #behind(): boolean {
    return this.#follower.waitingStops > 0 || this.end - this.#follower.offset > LAG_MAX_BYTES;
  }

  /** Takes the emulator to `target`, and past whatever it must not leave waiting, one short turn at a time. */
  #work(target: number): void {
    const follower = this.#follower;
    clearImmediate(this.#turn);
    follower.advance(Math.max(target, this.end - LAG_MAX_BYTES), TURN_MS);
    this.#turn = follower.offset < target || this.#behind ? setImmediate(() => this.#work(target)) : undefined;
    this.#reply();
    // Only the work that follows a pause aims at the end.
    if (target === this.end && !this.#turn) this.#scrollback.update();
    this.#lagging = this.end - follower.offset > LAG_MAX_BYTES || follower.waitingStops > WAITING_STOPS_MAX;
    this.#tellHost();
  }

  #tellHost(): void {
    const busy = this.#lagging || this.#held;
    if (busy === this.#busy) return;
    this.#busy = busy;
    this.#host.busy(busy);
  }

  /** Output that is too costly to finish in time leaves the emulator true to an earlier offset. */
  #catchUp(): void {
    if (performance.now() >= this.#readersWaitAgainAtMs) {
      this.#follower.advance(this.end, READER_MS);
      if (this.#follower.offset < this.end) this.#readersWaitAgainAtMs = performance.now() + READER_REST_MS;
    }
    this.#follower.settle();
    this.#reply();
  }

  #reply(): void {
    const replies = this.#follower.takeReplies();
    if (replies) this.#host.reply(Buffer.from(replies));
  }
}
