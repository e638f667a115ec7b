import { KIB, SECOND_MS } from "../../protocol/limits.ts";
import type { TerminalView } from "../contracts.ts";
import type { Redactor } from "../redact/redactor.ts";
import { flowingMs, oldestReadable, readRedacted, type Stream } from "../redact/stream.ts";
import { CastLines } from "./asciicast.ts";
import { CastFile, type Reserve } from "./cast-file.ts";

/** Output within this time of the last event joins it. */
const EVENT_MS = 10;
const FLUSH_MS = 100;
/** A PTY buffers little, so the process stands still while a long batch is redacted and escaped. */
const BATCH_BYTES = 88 * KIB;
const PIECE_BYTES = 128 * KIB;
/** The process waits for a disk that is this far behind, but not for long. */
const LAG_MAX_BYTES = 1536 * KIB;
const HOLD_MAX_MS = 5 * SECOND_MS;
const EVENTS_MAX = 10_000;

export type Recorded = Stream & Pick<TerminalView, "sessionId" | "incarnationId" | "exited">;

export type RecorderHost = {
  redactor: Redactor;
  reserve: Reserve;
  /** The recording ended before its process did. */
  cut(cause: string): void;
};

/** Output up to an offset, or a note to put after the output so far. */
type Event = { atMs: number } & ({ kind: "o"; to: number } | { kind: "r" | "m"; text: string });

/** Writes one process's asciicast. The screen's ring is its queue, so a slow disk costs no memory. */
export class Recorder {
  /** Settles when the file is complete, and never rejects. */
  readonly done: Promise<void>;
  readonly #terminal: Recorded;
  readonly #host: RecorderHost;
  readonly #startedAtMs = performance.now();
  readonly #unsubscribe: (() => void)[];
  readonly #file: CastFile;
  #events: Event[] = [];
  #offset: number;
  #work: Promise<void>;
  #flushWaiting = false;
  #timer: NodeJS.Timeout | undefined;
  #hold: NodeJS.Timeout | undefined;
  #lines = new CastLines();
  #ended = false;

  constructor(path: string, terminal: Recorded, host: RecorderHost) {
    const { screen } = terminal;
    this.#terminal = terminal;
    this.#host = host;
    this.#file = new CastFile(host.reserve);
    this.#offset = screen.start;
    this.#unsubscribe = [
      screen.onOutput(() => this.#noteOutput()),
      screen.onResize(({ cols, rows }) => this.#note("r", `${cols}x${rows}`)),
    ];
    this.#lines.header(screen.size, Date.now());
    this.#work = this.#guard(async () => {
      if (await this.#file.create(path)) await this.#write();
      else await this.#cut("size limit");
    });
    this.done = terminal.exited.then(async () => {
      await this.flush();
      await this.#end();
    });
  }

  /** Only whole events are counted. */
  get writtenBytes(): number {
    return this.#file.writtenBytes;
  }

  mark(text: string): void {
    this.#note("m", this.#host.redactor.text(text));
  }

  /** Resolves once the output so far is in the file, but for the possible start of a secret. */
  flush(): Promise<void> {
    if (this.#flushWaiting) return this.#work;
    this.#flushWaiting = true;
    this.#work = this.#work.then(() => this.#guard(() => this.#drain()));
    return this.#work;
  }

  get #elapsedMs(): number {
    return performance.now() - this.#startedAtMs;
  }

  #noteOutput(): void {
    const to = this.#terminal.screen.end;
    const atMs = this.#elapsedMs;
    const last = this.#events.at(-1);
    if (last?.kind === "o" && (atMs - last.atMs < EVENT_MS || this.#events.length >= EVENTS_MAX)) last.to = to;
    else this.#events.push({ kind: "o", atMs, to });
    if (to - this.#offset >= BATCH_BYTES) void this.flush();
    else this.#flushSoon();
    if (to - this.#offset <= LAG_MAX_BYTES || this.#hold) return;
    this.#hold = setTimeout(() => this.#terminal.screen.hold(false), HOLD_MAX_MS).unref();
    this.#terminal.screen.hold(true);
  }

  #release(): void {
    clearTimeout(this.#hold);
    this.#hold = undefined;
    this.#terminal.screen.hold(false);
  }

  #note(kind: "r" | "m", text: string): void {
    if (this.#ended || this.#events.length >= EVENTS_MAX) return;
    this.#events.push({ kind, atMs: this.#elapsedMs, text });
    this.#flushSoon();
  }

  #flushSoon(): void {
    this.#timer ??= setTimeout(() => void this.flush(), FLUSH_MS).unref();
  }

  async #drain(): Promise<void> {
    this.#flushWaiting = false;
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const events = this.#events;
    this.#events = [];
    if (this.#terminal.exit) events.push({ kind: "o", atMs: this.#elapsedMs, to: this.#terminal.screen.end });
    const from = this.#offset;
    const wasFlowing = flowingMs(this.#terminal) > 0;
    for (const [index, event] of events.entries()) {
      if (event.kind !== "o") {
        this.#lines.note(event.atMs, event.kind, event.text);
        continue;
      }
      while (this.#addOutput(event)) if (this.#lines.length >= PIECE_BYTES) await this.#write();
      if (!wasFlowing || this.#offset >= event.to || this.#ended) continue;
      // What was held back only because output flowed is written once it has stopped, and what follows it waits too.
      this.#events.unshift(...events.slice(index));
      this.#flushSoon();
      break;
    }
    await this.#write();
    // The lines' memory is kept while output lasts, and given up by the first flush that finds none.
    if (this.#offset === from) this.#lines = new CastLines();
    else this.#flushSoon();
    if (this.#terminal.screen.end - this.#offset <= LAG_MAX_BYTES) this.#release();
  }

  /** Adds the next piece of an event, if it has one. */
  #addOutput({ atMs, to }: { atMs: number; to: number }): boolean {
    const { screen } = this.#terminal;
    const from = this.#offset;
    if (from >= to || this.#ended) return false;
    if (from < oldestReadable(screen)) {
      this.#offset = to;
      this.#lines.note(atMs, "m", `gap: ${to - from} bytes of output outran the disk`);
      return false;
    }
    const cut = from + screen.read(from, Math.min(PIECE_BYTES, to - from)).length;
    const piece = readRedacted(this.#host.redactor, this.#terminal, from, cut);
    this.#offset = piece.to;
    if (piece.bytes.length > 0) this.#lines.output(atMs, piece.bytes);
    return piece.to > from;
  }

  async #write(): Promise<void> {
    const lines = this.#lines.take();
    if (!this.#ended && !(await this.#file.write(lines))) await this.#cut("size limit");
  }

  async #guard(work: () => Promise<void>): Promise<void> {
    try {
      if (!this.#ended) await work();
    } catch (error) {
      await this.#cut((error as NodeJS.ErrnoException).code ?? "write failed");
    }
  }

  async #cut(cause: string): Promise<void> {
    this.#host.cut(cause);
    await this.#file.cut(new CastLines().note(this.#elapsedMs, "m", `cut: ${cause}`).take());
    await this.#end();
  }

  async #end(): Promise<void> {
    this.#ended = true;
    this.#events = [];
    this.#lines = new CastLines();
    this.#release();
    clearTimeout(this.#timer);
    for (const unsubscribe of this.#unsubscribe) unsubscribe();
    await this.#file.close();
  }
}
