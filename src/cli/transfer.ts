import { randomUUID } from "node:crypto";
import { createReadStream, createWriteStream } from "node:fs";
import { mkdir, readdir, rename, rm, stat } from "node:fs/promises";
import { basename, dirname, join, posix } from "node:path";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { hasCode } from "../client/errors.ts";
import type { Files } from "../client/files.ts";
import { UPLOAD_MAX_BYTES } from "../protocol/files.ts";
import { UsageError } from "./exit.ts";
import { plain } from "./output.ts";

export type Copied = { destination: string; files: number; bytes: number; skipped: string[] };

type Item = { from: string; to: string; size: number };

const AT_ONCE = 8;
const REDRAW_MS = 100;

export const megabytes = (bytes: number): string => `${(bytes / 1e6).toFixed(1)} MB`;

/** One line on standard error, if a person is there to see it. */
class Progress {
  bytes = 0;
  totalBytes = 0;
  readonly #timer: NodeJS.Timeout | undefined;

  constructor() {
    const startedAtMs = performance.now();
    const draw = (): void => {
      const share =
        this.totalBytes > 0
          ? ` of ${megabytes(this.totalBytes)} (${Math.floor((100 * this.bytes) / this.totalBytes)}%)`
          : "";
      const rate = megabytes((1000 * this.bytes) / (performance.now() - startedAtMs));
      process.stderr.write(`\r\x1b[K${megabytes(this.bytes)}${share}, ${rate}/s`);
    };
    this.#timer = process.stderr.isTTY ? setInterval(draw, REDRAW_MS) : undefined;
  }

  async *count(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    for await (const chunk of chunks) {
      this.bytes += chunk.length;
      yield chunk;
    }
  }

  [Symbol.dispose](): void {
    clearInterval(this.#timer);
    if (this.#timer) process.stderr.write("\r\x1b[K");
  }
}

async function copyAll(items: Item[], copy: (item: Item, progress: Progress) => Promise<unknown>): Promise<number> {
  using progress = new Progress();
  progress.totalBytes = items.reduce((sum, { size }) => sum + size, 0);
  const waiting = items.toReversed();
  const work = async (): Promise<void> => {
    for (let item = waiting.pop(); item; item = waiting.pop()) {
      const { from } = item;
      await copy(item, progress).catch((error: Error) => {
        waiting.length = 0;
        error.message = `${plain(from)}: ${error.message}`;
        throw error;
      });
    }
  };
  // Those under way finish first, so that none leaves half a file behind.
  const results = await Promise.allSettled(Array.from({ length: AT_ONCE }, work));
  for (const result of results) if (result.status === "rejected") throw result.reason;
  return progress.bytes;
}

const isRemoteFolder = (files: Files, path: string): Promise<boolean> =>
  files.tree(path, { depth: 1 }).then(
    () => true,
    (error: unknown) => {
      if (hasCode(error, "NOT_FOUND") || hasCode(error, "VALIDATION_ERROR")) return false;
      throw error;
    },
  );

/** As with `cp -r`, a destination that is a folder receives the source under its own name. */
export async function put(files: Files, local: string, remote: string): Promise<Copied> {
  const intoFolder = remote.endsWith("/") || (await isRemoteFolder(files, remote));
  if (local === "-" && intoFolder) throw new UsageError("Name the file that standard input should become.");
  const destination = intoFolder ? posix.join(remote, basename(local)) : remote;
  const items: Item[] = [];
  const skipped: string[] = [];

  async function gather(from: string, to: string): Promise<void> {
    const stats = await stat(from);
    if (stats.size > UPLOAD_MAX_BYTES)
      throw new UsageError(`${from} exceeds the limit of ${megabytes(UPLOAD_MAX_BYTES)}.`);
    if (!stats.isDirectory()) return void items.push({ from, to, size: stats.size });
    const entries = await readdir(from, { withFileTypes: true });
    if (entries.length === 0) skipped.push(from);
    for (const entry of entries) {
      if (entry.isFile() || entry.isDirectory()) await gather(join(from, entry.name), posix.join(to, entry.name));
      else skipped.push(join(from, entry.name));
    }
  }
  if (local === "-") items.push({ from: local, to: destination, size: 0 });
  else await gather(local, destination);

  const bytes = await copyAll(items, async ({ from, to }, progress) => {
    const mode = from === "-" ? undefined : (await stat(from)).mode & 0o777;
    const chunks = progress.count(from === "-" ? process.stdin : createReadStream(from));
    return files.write(to, Readable.toWeb(Readable.from(chunks, { objectMode: false })) as ReadableStream<Uint8Array>, {
      mode,
    });
  });
  return { destination, files: items.length, bytes, skipped };
}

export async function get(files: Files, remote: string, local: string): Promise<Copied> {
  const intoFolder = local.endsWith("/") || (await stat(local).catch(() => undefined))?.isDirectory();
  const destination = intoFolder ? below(local, posix.basename(remote)) : local;
  const items: Item[] = [];
  const skipped: string[] = [];

  if (await isRemoteFolder(files, remote)) {
    const tree = await files.tree(remote);
    if (tree.stats.truncated || tree.stats.unreadable > 0) {
      throw new Error(`${remote} has too many entries to list, or some that cannot be read. Pack it with tar first.`);
    }
    for (const dir of [".", ...tree.directories]) await mkdir(below(destination, dir), { recursive: true });
    for (const { path, size, special } of tree.files) {
      if (special) skipped.push(posix.join(remote, path));
      else items.push({ from: posix.join(remote, path), to: below(destination, path), size });
    }
  } else {
    items.push({ from: remote, to: destination, size: 0 });
  }

  const bytes = await copyAll(items, async ({ from, to, size }, progress) => {
    const download = await files.download(from);
    progress.totalBytes += download.size - size;
    await mkdir(dirname(to), { recursive: true });
    const temporary = join(dirname(to), `.baton-${randomUUID()}.tmp`);
    const file = createWriteStream(temporary, { flags: "wx", mode: download.mode });
    try {
      await pipeline(progress.count(download.body), file);
      await rename(temporary, to);
    } finally {
      await rm(temporary, { force: true });
    }
  });
  return { destination, files: items.length, bytes, skipped };
}

// The names come from the sandbox, which is not trusted.
function below(dir: string, path: string): string {
  if (path.split("/").includes("..")) throw new Error(`The name ${plain(path)} would lead out of ${dir}.`);
  return join(dir, path);
}
