import { type FileHandle, open } from "node:fs/promises";
import { KIB } from "../../protocol/limits.ts";
import type { TerminalView } from "../contracts.ts";
import type { Redactor } from "../redact/redactor.ts";
import { oldestReadable, readRedacted } from "../redact/stream.ts";
import { castHeader, castNote, castOutput } from "./asciicast.ts";

/** Output within this time of the last event joins it. */
const EVENT_MS = 10;
const FLUSH_MS = 100;
const PIECE_BYTES = 128 * KIB;
const WRITE_BYTES = 1024 * KIB;
const EVENTS_MAX = 10_000;
/** Kept free under the caps for the marker that says why a recording ends early. */
const LAST_WORD_BYTES = 128;

export type Recorded = Pick<TerminalView, "sessionId" | "incarnationId" | "screen" | "exit" | "exited">;

export type RecorderHost = {
  redactor: Redactor;
  /** Takes room under the caps, or says that there is none. */
  reserve(bytes: number): Promise<boolean>;
  /** The recording ended before its process did. */
  cut(cause: string): void;
};

/** Output up to an offset, or a note to put after the output so far. */
type Event = { atMs: number } & ({ kind: "o"; to: number } | { kind: "r" | "m"; text: string });

/** Writes one process's asciicast. The screen's ring is its queue, so a slow disk costs no memory and slows no output. */
export class Recorder {
  /** Settles when the file is complete, and never rejects. */
  readonly done: Promise<void>;
  readonly #terminal: Recorded;
  readonly #host: RecorderHost;
  readonly #startedAtMs = performance.now();
  readonly #unsubscribe: (() => void)[];
  #events: Event[] = [];
  #file: FileHandle | undefined;
  #offset: number;
  #writtenBytes = 0;
  #work: Promise<void>;
  #flushWaiting = false;
  #timer: NodeJS.Timeout | undefined;
  #ended = false;

  constructor(path: string, terminal: Recorded, host: RecorderHost) {
    const { screen } = terminal;
    this.#terminal = terminal;
    this.#host = host;
    this.#offset = screen.start;
    this.#unsubscribe = [
      screen.onOutput(() => this.#noteOutput()),
      screen.onResize(({ cols, rows }) => this.#note("r", `${cols}x${rows}`)),
    ];
    const header = castHeader(screen.size, Date.now());
    this.#work = this.#guard(async () => {
      this.#file = await open(path, "wx", 0o600);
      if (await host.reserve(LAST_WORD_BYTES)) await this.#write([header]);
      else await this.#cut("size limit");
    });
    this.done = terminal.exited.then(async () => {
      await this.flush();
      await this.#end();
    });
  }

  /** Only whole events are counted. */
  get writtenBytes(): number {
    return this.#writtenBytes;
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
    if (to - this.#offset >= 2 * PIECE_BYTES) void this.flush();
    else this.#flushSoon();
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
    let lines: Buffer[] = [];
    let bytes = 0;
    for (const event of events) {
      for (const line of event.kind === "o" ? this.#output(event) : [castNote(event.atMs, event.kind, event.text)]) {
        lines.push(line);
        bytes += line.length;
        if (bytes < WRITE_BYTES) continue;
        await this.#write(lines);
        lines = [];
        bytes = 0;
      }
    }
    await this.#write(lines);
  }

  *#output({ atMs, to }: { atMs: number; to: number }): Generator<Buffer> {
    const { screen } = this.#terminal;
    while (this.#offset < to && !this.#ended) {
      const from = this.#offset;
      if (from < oldestReadable(screen)) {
        this.#offset = to;
        yield castNote(atMs, "m", `gap: ${to - from} bytes of output outran the disk`);
        return;
      }
      const cut = from + screen.read(from, Math.min(PIECE_BYTES, to - from)).length;
      const piece = readRedacted(this.#host.redactor, screen, from, cut, this.#terminal.exit === undefined);
      if (piece.to === from) return;
      this.#offset = piece.to;
      if (piece.bytes.length > 0) yield castOutput(atMs, piece.bytes);
    }
  }

  async #write(lines: Buffer[]): Promise<void> {
    if (this.#ended || lines.length === 0) return;
    let fitting = 0;
    while (fitting < lines.length && (await this.#host.reserve((lines[fitting] as Buffer).length))) fitting++;
    await this.#append(lines.slice(0, fitting));
    if (fitting < lines.length) await this.#cut("size limit");
  }

  async #append(lines: Buffer[]): Promise<void> {
    if (!this.#file || lines.length === 0) return;
    const { bytesWritten } = await this.#file.writev(lines, this.#writtenBytes);
    // A disk that fills up in the middle of a write reports only that the write was short.
    if (bytesWritten < lines.reduce((sum, line) => sum + line.length, 0)) {
      throw Object.assign(new Error("The disk is full."), { code: "ENOSPC" });
    }
    this.#writtenBytes += bytesWritten;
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
    const lastWord = this.#writtenBytes > 0 ? [castNote(this.#elapsedMs, "m", `cut: ${cause}`)] : [];
    await this.#file?.truncate(this.#writtenBytes).catch(() => {});
    await this.#append(lastWord)
      .catch(() => this.#file?.truncate(this.#writtenBytes))
      .catch(() => {});
    await this.#end();
  }

  async #end(): Promise<void> {
    this.#ended = true;
    this.#events = [];
    clearTimeout(this.#timer);
    for (const unsubscribe of this.#unsubscribe) unsubscribe();
    await this.#file?.close().catch(() => {});
    this.#file = undefined;
  }
}
