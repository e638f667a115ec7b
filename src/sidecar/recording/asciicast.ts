import { isUtf8 } from "node:buffer";
import type { Size } from "../../protocol/fields.ts";
import { copyText, wordsOf } from "../screen/words.ts";

// Version 2 of the format: a header, then one JSON array for each event.

/** For each byte that JSON escapes, the letter after the backslash. */
const ESCAPES = Uint8Array.from({ length: 256 }, (_, byte) =>
  byte < 0x80 ? JSON.stringify(String.fromCharCode(byte)).slice(1, -1).charCodeAt(1) || 0 : 0,
);
const HEX = Buffer.from("0123456789abcdef");
const BACKSLASH = 0x5c;
const UNICODE_ESCAPE = 0x75;
const ESCAPED_MAX_BYTES = 6;
const FRAME_MAX_BYTES = 64;
const QUOTE = 0x22;

/** Lines on their way to a file. One buffer serves a whole flood, since fresh memory costs more than filling it. */
export class CastLines {
  #bytes = Buffer.alloc(0);
  #length = 0;

  get length(): number {
    return this.#length;
  }

  /** Lasts until the next line is added. */
  take(): Buffer {
    const lines = this.#bytes.subarray(0, this.#length);
    this.#length = 0;
    return lines;
  }

  header({ cols, rows }: Size, startedAtMs: number): this {
    const timestamp = Math.floor(startedAtMs / 1000);
    return this.#json({ version: 2, width: cols, height: rows, timestamp, env: { TERM: "xterm-256color" } });
  }

  /** A resize or a marker. */
  note(elapsedMs: number, kind: "r" | "m", text: string): this {
    return this.#json([seconds(elapsedMs), kind, text]);
  }

  /** Escapes the bytes as they are. Decoding, `JSON.stringify` and encoding again would be most of a recording's cost. */
  output(elapsedMs: number, output: Buffer): void {
    const bytes = isUtf8(output) ? output : Buffer.from(output.toString());
    const line = this.#reserve(ESCAPED_MAX_BYTES * bytes.length + FRAME_MAX_BYTES);
    const start = this.#length + line.write(`[${seconds(elapsedMs)},"o","`, this.#length);
    const end = escapeInto(line, start, bytes);
    this.#length = end + line.write('"]\n', end);
  }

  #json(value: unknown): this {
    const text = `${JSON.stringify(value)}\n`;
    this.#length += this.#reserve(Buffer.byteLength(text)).write(text, this.#length);
    return this;
  }

  #reserve(bytes: number): Buffer {
    if (this.#length + bytes > this.#bytes.length) {
      const grown = Buffer.allocUnsafe(2 * this.#length + bytes);
      this.#bytes.copy(grown, 0, 0, this.#length);
      this.#bytes = grown;
    }
    return this.#bytes;
  }
}

const seconds = (elapsedMs: number): number => Math.round(elapsedMs) / 1000;

function escapeInto(line: Buffer, start: number, bytes: Buffer): number {
  const { length } = bytes;
  const source = wordsOf(bytes);
  const target = wordsOf(line);
  let end = start;
  for (let at = 0; at < length; at++) {
    const copied = copyText(source, at, target, end, QUOTE, BACKSLASH);
    end += copied;
    at += copied;
    if (at === length) break;
    const byte = bytes[at] as number;
    const letter = ESCAPES[byte] as number;
    line[end++] = letter === 0 ? byte : BACKSLASH;
    if (letter !== 0) line[end++] = letter;
    if (letter !== UNICODE_ESCAPE) continue;
    line[end++] = 0x30;
    line[end++] = 0x30;
    line[end++] = 0x30 + (byte >> 4);
    line[end++] = HEX[byte & 15] as number;
  }
  return end;
}
