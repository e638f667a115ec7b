import { textHead } from "../../protocol/run-limits.ts";
import { RedactedChunks } from "../redact/chunks.ts";
import type { Redactor } from "../redact/redactor.ts";

export type Spoken = "text" | "reasoning";

/** Turns a run's chunks of text, of any length and cut anywhere, into redacted pieces that clients take. */
export class Speech {
  readonly #chunks: RedactedChunks;
  readonly #tell: (type: Spoken, text: string) => void;
  #type: Spoken = "text";
  /** An agent can end one chunk with the first half of a character. */
  #half = "";

  constructor(redactor: Redactor, tell: (type: Spoken, text: string) => void) {
    this.#chunks = new RedactedChunks(redactor);
    this.#tell = tell;
  }

  add(type: Spoken, chunk: string): void {
    if (chunk === "") return;
    if (type !== this.#type) this.end();
    this.#type = type;
    const text = this.#half + chunk;
    this.#half = /[\ud800-\udbff]/.test(text.slice(-1)) ? text.slice(-1) : "";
    this.#split(this.#chunks.add(text.slice(0, text.length - this.#half.length)));
  }

  end(): void {
    this.#split(this.#chunks.flush() + this.#half.toWellFormed());
    this.#half = "";
  }

  #split(text: string): void {
    for (let rest = text; rest !== ""; ) {
      const piece = textHead(rest);
      this.#tell(this.#type, piece);
      rest = rest.slice(piece.length);
    }
  }
}
