import { createHash } from "node:crypto";
import { mkdir, open, readdir, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { Readable } from "node:stream";
import * as z from "zod";
import { BatonError } from "../../protocol/errors.ts";
import { KIB, MIB } from "../../protocol/limits.ts";
import type { Log } from "../contracts.ts";
import type { Redactor } from "../redact/redactor.ts";
import { type Recorded, Recorder } from "./recorder.ts";

const Cap = z.int().min(KIB);

export const RecordingSettings = z.strictObject({
  sessionMaxBytes: Cap.default(64 * MIB),
  totalMaxBytes: Cap.default(1024 * MIB),
  /** What becomes of a session that can no longer be recorded. */
  atCap: z.enum(["continue", "end"]).default("continue"),
});
export type RecordingSettings = z.infer<typeof RecordingSettings>;

type Context = { stateDir: string; redactor: Redactor; log: Log };

/** `recorder` is there until the file is complete. */
type Entry = { name: string; session: string; incarnationId: string; bytes: number; recorder?: Recorder | undefined };

/** The start time, the hash of the session's id, and the incarnation. Names sort by age. */
const FILE_NAME = /^\d{13}-([\da-f]{32})-([\da-f-]{36})\.cast$/;
const sessionKey = (sessionId: string): string => createHash("sha256").update(sessionId).digest("hex").slice(0, 32);

/** The folder of recordings. At a cap the oldest finished ones make room, and then a live one is cut. */
export class Recordings {
  readonly #dir: string;
  readonly #context: Context;
  readonly #settings: RecordingSettings;
  /** Oldest first. */
  readonly #entries = new Set<Entry>();
  readonly #sessionBytes = new Map<string, number>();
  #totalBytes = 0;

  private constructor(context: Context, settings: RecordingSettings) {
    this.#dir = join(context.stateDir, "recordings");
    this.#context = context;
    this.#settings = settings;
  }

  static async open(context: Context, settings: RecordingSettings): Promise<Recordings> {
    const recordings = new Recordings(context, settings);
    await recordings.#load().catch((error: NodeJS.ErrnoException) => {
      context.log("warn", "recordings.unavailable", { cause: error.code });
    });
    return recordings;
  }

  /** Call it before the process's first output. `stop` ends the process, if the settings ask for that at a cap. */
  start(terminal: Recorded, stop: () => void): Recorder {
    const { sessionId, incarnationId } = terminal;
    const session = sessionKey(sessionId);
    const entry: Entry = { name: `${Date.now()}-${session}-${incarnationId}.cast`, session, incarnationId, bytes: 0 };
    this.#entries.add(entry);
    const recorder = new Recorder(join(this.#dir, entry.name), terminal, {
      redactor: this.#context.redactor,
      reserve: (bytes) => this.#reserve(entry, bytes),
      cut: (cause) => {
        this.#context.log("warn", "recording.cut", { sessionId, cause });
        if (this.#settings.atCap === "end") stop();
      },
    });
    entry.recorder = recorder;
    void recorder.done.then(() => {
      entry.recorder = undefined;
      this.#count(entry, recorder.writtenBytes - entry.bytes);
    });
    return recorder;
  }

  /** The recording of that incarnation or of the session's last, as far as it goes now. */
  async read(sessionId: string, incarnationId: string | undefined): Promise<ReadableStream<Uint8Array>> {
    const session = sessionKey(sessionId);
    const entry = [...this.#entries].findLast(
      (entry) => entry.session === session && (incarnationId ?? entry.incarnationId) === entry.incarnationId,
    );
    const recorder = entry?.recorder;
    await recorder?.flush();
    const bytes = recorder?.writtenBytes ?? entry?.bytes;
    const file = entry && bytes ? await open(join(this.#dir, entry.name)).catch(() => undefined) : undefined;
    if (!file || !bytes) {
      throw new BatonError("NOT_FOUND", "This session has no recording. Start it, or the sidecar, with recording on.");
    }
    return Readable.toWeb(file.createReadStream({ end: bytes - 1 })) as ReadableStream<Uint8Array>;
  }

  /** Resolves once the recordings of the processes that have ended are complete. */
  async flush(): Promise<void> {
    await Promise.all([...this.#entries].map(({ recorder }) => recorder?.flush()));
  }

  /** For when the sandbox is deleted. */
  async erase(): Promise<void> {
    await rm(this.#dir, { recursive: true, force: true });
  }

  async #load(): Promise<void> {
    await mkdir(this.#dir, { recursive: true, mode: 0o700 });
    for (const name of (await readdir(this.#dir)).sort()) {
      const [, session, incarnationId] = FILE_NAME.exec(name) ?? [];
      if (!session || !incarnationId) continue;
      const entry = { name, session, incarnationId, bytes: 0 };
      this.#entries.add(entry);
      this.#count(entry, (await stat(join(this.#dir, name))).size);
    }
  }

  #count(entry: Entry, bytes: number): void {
    entry.bytes += bytes;
    this.#totalBytes += bytes;
    const sessionBytes = (this.#sessionBytes.get(entry.session) ?? 0) + bytes;
    if (sessionBytes > 0) this.#sessionBytes.set(entry.session, sessionBytes);
    else this.#sessionBytes.delete(entry.session);
  }

  async #reserve(entry: Entry, bytes: number): Promise<boolean> {
    const { sessionMaxBytes, totalMaxBytes } = this.#settings;
    if (entry.bytes + bytes > Math.min(sessionMaxBytes, totalMaxBytes)) return false;
    for (;;) {
      const sessionIsFull = (this.#sessionBytes.get(entry.session) ?? 0) + bytes > sessionMaxBytes;
      if (!sessionIsFull && this.#totalBytes + bytes <= totalMaxBytes) break;
      const oldest = [...this.#entries].find(
        ({ recorder, session }) => !recorder && (!sessionIsFull || session === entry.session),
      );
      if (!oldest) return false;
      this.#entries.delete(oldest);
      this.#count(oldest, -oldest.bytes);
      await rm(join(this.#dir, oldest.name), { force: true });
    }
    this.#count(entry, bytes);
    return true;
  }
}
