import type { Size } from "../../protocol/fields.ts";
import { KIB } from "../../protocol/limits.ts";
import { characterBoundary } from "../../protocol/utf8.ts";
import { answer } from "./answers.ts";
import { Emulator } from "./emulator.ts";
import type { Ring } from "./ring.ts";
import { findSkip } from "./skip.ts";

/** A shorter run cannot hold enough lines to be worth a search. */
const RUN_MIN_BYTES = 4 * KIB;
/** A few bytes can clear the whole screen, so the larger it is, the fewer are parsed between looks at the clock. */
const SLICE_CELL_BYTES = 2 ** 21;
const SLICE_MIN_BYTES = 8;
const SLICE_MAX_BYTES = 2 * KIB;

/** A stretch of plain output, and where it ended when it was last searched for lines to skip. */
type Run = { from: number; to: number; searchedTo: number };
/** What happened at an offset, and is not in the stream. */
type Stop = { offset: number; query: string } | { offset: number; size: Size };

/** Takes the emulator through the stream, some way behind its end, and answers or resizes where that was asked. */
export class Follower {
  readonly emulator: Emulator;
  readonly #ring: Ring;
  readonly #runs: Run[] = [];
  #stops: Stop[] = [];
  #nextStop = 0;
  #replies = "";
  #offset = 0;
  /** After a skip the emulator is wrong until here, where the last of the lines that it missed would have left. */
  #exactFrom = 0;

  constructor(ring: Ring, size: Size) {
    this.#ring = ring;
    this.emulator = new Emulator(size);
  }

  get offset(): number {
    return this.#offset;
  }

  get waitingStops(): number {
    return this.#stops.length - this.#nextStop;
  }

  notePlain(from: number, to: number): void {
    const last = this.#runs.at(-1);
    // A skip needs every line up to the run's end to be emulated before the next stop.
    if (last?.to === from && this.#stops.at(-1)?.offset !== from) {
      last.to = to;
      return;
    }
    if (last && last.to - last.from < RUN_MIN_BYTES) this.#runs.pop();
    this.#runs.push({ from, to, searchedTo: from });
  }

  noteQuery(query: string): void {
    this.#stops.push({ offset: this.#ring.end, query });
  }

  noteResize(size: Size): void {
    this.#stops.push({ offset: this.#ring.end, size });
  }

  takeReplies(): string {
    const replies = this.#replies;
    this.#replies = "";
    return replies;
  }

  /** Works until it is at `target` with no stop waiting, or the time is up. */
  advance(target: number, budgetMs: number): void {
    const deadline = performance.now() + budgetMs;
    while (this.#offset < target || this.waitingStops > 0) {
      this.#step();
      if (performance.now() > deadline) return;
    }
  }

  /**
   * Works on until the emulator is what a viewer would be at `offset`, and that is between sequences. Readers need the
   * present size, so a resize that still lies ahead happens early.
   */
  settle(): void {
    while (this.#offset < this.#exactFrom || !this.emulator.betweenSequences) this.#step();
    const waiting = this.#stops.slice(this.#nextStop);
    const resize = waiting.findLast((stop) => "size" in stop);
    if (resize) this.emulator.resize(resize.size);
    this.#stops = waiting.filter((stop) => "query" in stop);
    this.#nextStop = 0;
  }

  #step(): void {
    const stop = this.#stops[this.#nextStop];
    if (stop?.offset === this.#offset) {
      if ("size" in stop) this.emulator.resize(stop.size);
      else this.#replies += answer(this.emulator, stop.query);
      if (2 * ++this.#nextStop >= this.#stops.length) {
        this.#stops = this.#stops.slice(this.#nextStop);
        this.#nextStop = 0;
      }
      return;
    }
    if (this.#skip()) return;
    const { cols, rows } = this.emulator.terminal;
    const sliceBytes = Math.max(SLICE_MIN_BYTES, Math.min(SLICE_MAX_BYTES, (SLICE_CELL_BYTES / (cols * rows)) | 0));
    const limit = stop?.offset ?? this.#ring.end;
    const to = Math.min(limit, this.#offset + sliceBytes);
    const slice = this.#ring.slice(this.#offset, to);
    const length = to === limit ? slice.length : characterBoundary(slice);
    this.emulator.write(slice.subarray(0, length));
    this.#offset += length;
  }

  #skip(): boolean {
    while (this.#runs.length > 1 && (this.#runs[0] as Run).to <= this.#offset) this.#runs.shift();
    const run = this.#runs[0];
    if (!run || run.from > this.#offset || !this.emulator.betweenSequences) return false;
    const ahead = run.to - this.#offset;
    // A search may read all that is ahead, so it is repeated only once a fair share of that is new.
    if (ahead < RUN_MIN_BYTES || run.to - run.searchedTo < ahead / 8) return false;
    run.searchedTo = run.to;
    const skip = findSkip(this.emulator, this.#ring.slice(this.#offset, run.to));
    if (!skip) return false;
    this.emulator.write(skip.pen);
    this.#offset += skip.bytes;
    this.#exactFrom = run.to;
    return true;
  }
}
