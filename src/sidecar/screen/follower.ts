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
type Query = { offset: number; text: string };

/** Takes the emulator through the stream, some way behind its end, and answers each query from where it was asked. */
export class Follower {
  readonly emulator: Emulator;
  readonly #ring: Ring;
  readonly #runs: Run[] = [];
  #queries: Query[] = [];
  #nextQuery = 0;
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

  get waitingQueries(): number {
    return this.#queries.length - this.#nextQuery;
  }

  notePlain(from: number, to: number): void {
    const last = this.#runs.at(-1);
    // A skip needs every line up to the run's end to be emulated before the next answer.
    if (last?.to === from && this.#queries.at(-1)?.offset !== from) {
      last.to = to;
      return;
    }
    if (last && last.to - last.from < RUN_MIN_BYTES) this.#runs.pop();
    this.#runs.push({ from, to, searchedTo: from });
  }

  noteQuery(text: string): void {
    this.#queries.push({ offset: this.#ring.end, text });
  }

  takeReplies(): string {
    const replies = this.#replies;
    this.#replies = "";
    return replies;
  }

  /** Works until it is at `target` with no query waiting, or the time is up. */
  advance(target: number, budgetMs: number): void {
    const deadline = performance.now() + budgetMs;
    while (this.#offset < target || this.waitingQueries > 0) {
      this.#step();
      if (performance.now() > deadline) return;
    }
  }

  /** Works on until the emulator is what a viewer would be at `offset`, and that is between sequences. */
  settle(): void {
    while (this.#offset < this.#exactFrom || !this.emulator.betweenSequences) this.#step();
  }

  #step(): void {
    const query = this.#queries[this.#nextQuery];
    if (query?.offset === this.#offset) {
      this.#replies += answer(this.emulator, query.text);
      if (2 * ++this.#nextQuery >= this.#queries.length) {
        this.#queries = this.#queries.slice(this.#nextQuery);
        this.#nextQuery = 0;
      }
      return;
    }
    if (this.#skip()) return;
    const { cols, rows } = this.emulator.terminal;
    const sliceBytes = Math.max(SLICE_MIN_BYTES, Math.min(SLICE_MAX_BYTES, (SLICE_CELL_BYTES / (cols * rows)) | 0));
    const limit = query?.offset ?? this.#ring.end;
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
