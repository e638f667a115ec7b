import { KIB } from "../../protocol/limits.ts";

/** The newest bytes of a stream, by offset. It takes memory only as it fills. */
export class Ring {
  readonly #capacityBytes: number;
  #bytes = Buffer.alloc(0);
  #end = 0;

  constructor(capacityBytes: number) {
    this.#capacityBytes = capacityBytes;
  }

  get start(): number {
    return Math.max(0, this.#end - this.#capacityBytes);
  }

  get end(): number {
    return this.#end;
  }

  append(bytes: Uint8Array): void {
    this.#reserve(this.#end + bytes.length);
    for (let rest = bytes; ; ) {
      const at = this.#end % this.#capacityBytes;
      const room = this.#capacityBytes - at;
      this.#bytes.set(rest.length > room ? rest.subarray(0, room) : rest, at);
      this.#end += Math.min(rest.length, room);
      if (rest.length <= room) return;
      rest = rest.subarray(room);
    }
  }

  /** The result may share the ring's memory, so it lasts only until the next append. */
  slice(from: number, to: number): Buffer {
    if (from < this.start || from > to || to > this.#end) {
      throw new RangeError(`Output ${from} to ${to} is outside the ring, which holds ${this.start} to ${this.#end}.`);
    }
    const at = from % this.#capacityBytes;
    const overhang = at + to - from - this.#capacityBytes;
    if (overhang <= 0) return this.#bytes.subarray(at, at + to - from);
    return Buffer.concat([this.#bytes.subarray(at), this.#bytes.subarray(0, overhang)]);
  }

  #reserve(neededBytes: number): void {
    if (neededBytes <= this.#bytes.length || this.#bytes.length === this.#capacityBytes) return;
    const grown = Buffer.alloc(Math.min(this.#capacityBytes, Math.max(4 * KIB, 8 * neededBytes)));
    grown.set(this.#bytes);
    this.#bytes = grown;
  }
}
