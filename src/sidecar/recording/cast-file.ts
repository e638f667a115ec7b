import { type FileHandle, open } from "node:fs/promises";

/** Kept free under the caps for the marker that says why a recording ends early. */
const LAST_WORD_BYTES = 128;

/** Takes room under the caps, or says that there is none. */
export type Reserve = (bytes: number) => Promise<boolean>;

/** A private file that ends on a whole line, whatever the caps and the disk allow. One call runs at a time. */
export class CastFile {
  readonly #reserve: Reserve;
  #file: FileHandle | undefined;
  #writtenBytes = 0;

  constructor(reserve: Reserve) {
    this.#reserve = reserve;
  }

  /** Only whole lines are counted. */
  get writtenBytes(): number {
    return this.#writtenBytes;
  }

  /** Tells whether the caps leave any room. */
  async create(path: string): Promise<boolean> {
    this.#file = await open(path, "wx", 0o600);
    return this.#reserve(LAST_WORD_BYTES);
  }

  /** Writes as many of the lines as the caps allow, and tells whether that was all. */
  async write(lines: Buffer): Promise<boolean> {
    let fitting = lines;
    while (fitting.length > 0 && !(await this.#reserve(fitting.length))) {
      fitting = fitting.subarray(0, fitting.lastIndexOf("\n", -2) + 1);
    }
    await this.#append(fitting);
    return fitting === lines;
  }

  /** Drops what a failed write left, and adds a last line if there is a header and the disk takes it. Never rejects. */
  async cut(lastWord: Buffer): Promise<void> {
    const trim = async (): Promise<void> => this.#file?.truncate(this.#writtenBytes).catch(() => {});
    await trim();
    if (this.#writtenBytes > 0) await this.#append(lastWord).catch(trim);
  }

  async close(): Promise<void> {
    await this.#file?.close().catch(() => {});
    this.#file = undefined;
  }

  async #append(lines: Buffer): Promise<void> {
    // A disk that fills up in the middle of a write reports it only on the next.
    for (let at = 0; this.#file && at < lines.length; ) {
      at += (await this.#file.write(lines, at, lines.length - at, this.#writtenBytes + at)).bytesWritten;
    }
    this.#writtenBytes += lines.length;
  }
}
