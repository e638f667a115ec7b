import { ACK_EVERY_BYTES, KIB, WINDOW_MAX_BYTES } from "../../protocol/limits.ts";

/** Enough for the client to acknowledge one half while the other is on its way. */
export const WINDOW_FLOOR_BYTES = 2 * ACK_EVERY_BYTES;
/** A read that passes the window is sent whole. The rest of the limit is left for it. */
export const WINDOW_CEILING_BYTES = WINDOW_MAX_BYTES - 128 * KIB;
const WINDOW_FIRST_BYTES = 64 * KIB;
/** How long output may wait in queues, which is how late a Ctrl-C is felt on a short link. */
const QUEUE_MS = 25;
/** Twice what the link holds, so that a rate that the window itself limits can double in a round trip. */
const ROUND_TRIPS = 2;
const MARK_SPACING_BYTES = KIB;

/** How things stood when the output up to `end` was sent. */
type Mark = { end: number; sentAtMs: number; drawn: number; drawnAtMs: number };

/** How far output may run ahead of one pacer: what it draws in two round trips and a short queue. */
export class PacerWindow {
  readonly #nowMs: () => number;
  #marks: Mark[] = [];
  #bytes = WINDOW_FIRST_BYTES;
  #drawn: number;
  #drawnAtMs: number;
  #roundTripMs = Number.POSITIVE_INFINITY;
  /** The best rates, in bytes a millisecond, of this period and the one before. */
  #rates = { current: 0, previous: 0, sinceMs: 0 };

  constructor(drawn: number, nowMs: () => number) {
    this.#nowMs = nowMs;
    this.#drawn = drawn;
    this.#drawnAtMs = nowMs();
  }

  get bytes(): number {
    return this.#bytes;
  }

  /** Output should pause once it reaches this offset. */
  get limit(): number {
    return this.#drawn + this.#bytes;
  }

  sent(end: number): void {
    const last = this.#marks.at(-1);
    if (last && end - last.end < MARK_SPACING_BYTES) return;
    const sentAtMs = this.#nowMs();
    // Time with nothing to draw says nothing about the rate.
    if (!last) this.#drawnAtMs = sentAtMs;
    this.#marks.push({ end, sentAtMs, drawn: this.#drawn, drawnAtMs: this.#drawnAtMs });
  }

  /** Tells whether this is progress. */
  drew(offset: number): boolean {
    const gained = offset - this.#drawn;
    if (gained <= 0) return false;
    this.#drawn = offset;
    this.#drawnAtMs = this.#nowMs();
    const waiting = this.#marks.findIndex(({ end }) => end > offset);
    const mark = this.#marks.splice(0, waiting < 0 ? this.#marks.length : waiting).at(-1);
    if (mark) this.#adapt(mark, gained);
    return true;
  }

  #adapt(mark: Mark, gained: number): void {
    const nowMs = this.#drawnAtMs;
    const tookMs = nowMs - mark.sentAtMs;
    // Our own queue lengthens every round trip but the shortest. At the floor it is empty, so the path itself is slower.
    const atFloor = this.#bytes === WINDOW_FLOOR_BYTES && mark.end - mark.drawn <= 2 * WINDOW_FLOOR_BYTES;
    this.#roundTripMs = atFloor ? tookMs : Math.min(this.#roundTripMs, tookMs);
    const spanMs = ROUND_TRIPS * this.#roundTripMs + QUEUE_MS;
    const rate = (this.#drawn - mark.drawn) / Math.max(nowMs - mark.drawnAtMs, 0.1);
    // A program that prints little, such as one that echoes keys, shows nothing of what the pacer could take.
    const filled = mark.end - mark.drawn >= this.#bytes / 2;
    if (!filled && rate * spanMs <= this.#bytes) return;

    const wanted = this.#bestRate(rate, nowMs, spanMs) * spanMs;
    // Growing only by what was drawn keeps a burst through a shaper or a buffer from passing for a fast link.
    const grown = this.#bytes + (filled ? Math.min(gained, this.#bytes) : 0);
    this.#bytes = Math.round(Math.max(WINDOW_FLOOR_BYTES, Math.min(wanted, grown, WINDOW_CEILING_BYTES)));
  }

  #bestRate(rate: number, nowMs: number, periodMs: number): number {
    const { current, sinceMs } = this.#rates;
    const ageMs = nowMs - sinceMs;
    if (ageMs < periodMs) this.#rates.current = Math.max(current, rate);
    else this.#rates = { current: rate, previous: ageMs < 2 * periodMs ? current : 0, sinceMs: nowMs };
    return Math.max(this.#rates.current, this.#rates.previous);
  }
}
