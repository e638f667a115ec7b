import { KIB, MIB } from "./limits.ts";

// Every stream may always have its base window in flight, so readers that stall cannot stop the others. Bulk streams
// borrow the rest from one pool. At most LINK_BUFFER_MAX_BYTES therefore wait for their readers, each way.
export const STREAMS_MAX = 1024;
export const WINDOW_BASE_BYTES = 16 * KIB;
export const WINDOW_FULL_BYTES = MIB;
export const POOL_BYTES = 16 * MIB;
export const LINK_BUFFER_MAX_BYTES = STREAMS_MAX * WINDOW_BASE_BYTES + POOL_BYTES;

/** Charged for each frame of a body, since a flood of tiny frames takes more memory than its bytes do. */
export const FRAME_COST_BYTES = 256;

/** A feed of short events would sit on what it borrowed, so only chunks of this size widen a window. */
const BULK_CHUNK_BYTES = 2 * KIB;
const GROWTH = 8;

export type Pool = { freeBytes: number };

export const costOf = (bytes: Uint8Array): number => (bytes.length === 0 ? 0 : bytes.length + FRAME_COST_BYTES);

/** The receiver's account of one body: what the sender may still send, and when to allow it more. */
export class Window {
  readonly #pool: Pool;
  #sizeBytes = WINDOW_BASE_BYTES;
  #allowedBytes = WINDOW_BASE_BYTES;
  #consumedBytes = 0;

  constructor(pool: Pool) {
    this.#pool = pool;
  }

  /** False if the sender has overrun its credit. */
  admit(bytes: Uint8Array): boolean {
    this.#allowedBytes -= costOf(bytes);
    return this.#allowedBytes >= 0;
  }

  /** The credit to send now that the reader has taken this chunk, or 0 while it is not worth a frame. */
  consume(bytes: Uint8Array): number {
    this.#consumedBytes += costOf(bytes);
    if (this.#consumedBytes < this.#sizeBytes / 4) return 0;
    const wanted = bytes.length < BULK_CHUNK_BYTES ? this.#sizeBytes : this.#sizeBytes * GROWTH;
    const borrowed = Math.min(Math.min(wanted, WINDOW_FULL_BYTES) - this.#sizeBytes, this.#pool.freeBytes);
    const credit = this.#consumedBytes + borrowed;
    this.#pool.freeBytes -= borrowed;
    this.#sizeBytes += borrowed;
    this.#allowedBytes += credit;
    this.#consumedBytes = 0;
    return credit;
  }

  release(): void {
    this.#pool.freeBytes += this.#sizeBytes - WINDOW_BASE_BYTES;
    this.#sizeBytes = WINDOW_BASE_BYTES;
  }
}
