import { CONTEXT_BYTES, type Redactor } from "./redactor.ts";

/** Enough for the public prefix of a value, which is let through ahead of the rest. */
const BEHIND_BYTES = 32;

/** Redacts known values in text that comes in chunks and is kept nowhere else. Each chunk holds whole characters. */
export class RedactedChunks {
  readonly #redactor: Redactor;
  /** The end of what was given out, and then what is held back. */
  #bytes: Buffer = Buffer.alloc(0);
  #given = 0;

  constructor(redactor: Redactor) {
    this.#redactor = redactor;
  }

  /** The text so far, but for what may be the start of a secret. */
  add(chunk: string): string {
    this.#bytes = Buffer.concat([this.#bytes, Buffer.from(chunk)]);
    const text = this.#take("hold");
    // Only a run of control characters, which a secret is found across, can hold this much back.
    return this.#bytes.length > CONTEXT_BYTES ? text + this.flush() : text;
  }

  /** What was held back, for when the text has ended. */
  flush(): string {
    return this.#given < this.#bytes.length ? this.#take("final") : "";
  }

  #take(ending: "hold" | "final"): string {
    const { bytes, to } = this.#redactor.piece(this.#bytes, this.#given, this.#bytes.length, ending);
    this.#given = Math.min(to, BEHIND_BYTES);
    this.#bytes = this.#bytes.subarray(to - this.#given);
    return bytes.toString();
  }
}
