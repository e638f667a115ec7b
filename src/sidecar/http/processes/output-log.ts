import { characterBoundary } from "../../../protocol/utf8.ts";

export type Channel = "stdout" | "stderr";

/** `offset` counts the bytes of both channels before it. */
export type Entry = { channel: Channel; offset: number; bytes: Buffer };

/** What an entry takes in memory beyond its bytes, so that a program that writes a byte at a time is bounded too. */
const ENTRY_COST_BYTES = 200;

/** The newest output of one process, in the order that it was read. No entry ends inside a character. */
export class OutputLog {
  #entries: Entry[] = [];
  #first = 0;
  #endOffset = 0;
  #costBytes = 0;
  #ended = false;
  readonly #partial: Record<Channel, Buffer> = { stdout: Buffer.alloc(0), stderr: Buffer.alloc(0) };
  readonly #listeners = new Set<() => void>();

  get costBytes(): number {
    return this.#costBytes;
  }

  get startOffset(): number {
    return this.#entries[this.#first]?.offset ?? this.#endOffset;
  }

  get endOffset(): number {
    return this.#endOffset;
  }

  get ended(): boolean {
    return this.#ended;
  }

  append(channel: Channel, chunk: Buffer): void {
    if (this.#ended) return;
    const held = this.#partial[channel];
    const bytes = held.length === 0 ? chunk : Buffer.concat([held, chunk]);
    const whole = characterBoundary(bytes);
    this.#partial[channel] = Buffer.from(bytes.subarray(whole));
    this.#push(channel, bytes.subarray(0, whole));
    this.#notify();
  }

  end(): void {
    this.#push("stdout", this.#partial.stdout);
    this.#push("stderr", this.#partial.stderr);
    this.#ended = true;
    this.#notify();
  }

  trimTo(maxBytes: number): void {
    while (this.#costBytes > maxBytes) {
      this.#costBytes -= (this.#entries[this.#first] as Entry).bytes.length + ENTRY_COST_BYTES;
      delete this.#entries[this.#first++];
    }
    if (this.#first > this.#entries.length / 2) {
      this.#entries = this.#entries.slice(this.#first);
      this.#first = 0;
    }
  }

  /** What is kept from `offset` on, or the first of it: at least one entry, and then up to `maxBytes`. */
  read(offset: number, maxBytes: number): Entry[] {
    let low = this.#first;
    for (let high = this.#entries.length; low < high; ) {
      const middle = (low + high) >>> 1;
      const entry = this.#entries[middle] as Entry;
      if (entry.offset + entry.bytes.length <= offset) low = middle + 1;
      else high = middle;
    }
    const found: Entry[] = [];
    for (let bytes = 0; low < this.#entries.length && bytes < maxBytes; low++) {
      const entry = this.#entries[low] as Entry;
      const skipped = Math.max(0, offset - entry.offset);
      found.push({ channel: entry.channel, offset: entry.offset + skipped, bytes: entry.bytes.subarray(skipped) });
      bytes += entry.bytes.length + ENTRY_COST_BYTES;
    }
    return found;
  }

  text(channel: Channel): string {
    const entries = this.#entries.slice(this.#first).filter((entry) => entry.channel === channel);
    return Buffer.concat(entries.map((entry) => entry.bytes)).toString();
  }

  onChange(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  #push(channel: Channel, bytes: Buffer): void {
    if (bytes.length === 0) return;
    this.#entries.push({ channel, offset: this.#endOffset, bytes });
    this.#endOffset += bytes.length;
    this.#costBytes += bytes.length + ENTRY_COST_BYTES;
  }

  #notify(): void {
    for (const listener of this.#listeners) listener();
  }
}
