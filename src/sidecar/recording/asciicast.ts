import { isUtf8 } from "node:buffer";
import type { Size } from "../../protocol/fields.ts";

// Version 2 of the format: a header, then one JSON array for each event.

export const castHeader = ({ cols, rows }: Size, startedAtMs: number): Buffer =>
  Buffer.from(
    `${JSON.stringify({
      version: 2,
      width: cols,
      height: rows,
      timestamp: Math.floor(startedAtMs / 1000),
      env: { TERM: "xterm-256color" },
    })}\n`,
  );

const seconds = (elapsedMs: number): number => Math.round(elapsedMs) / 1000;

/** A resize or a marker. */
export const castNote = (elapsedMs: number, kind: "r" | "m", text: string): Buffer =>
  Buffer.from(`${JSON.stringify([seconds(elapsedMs), kind, text])}\n`);

/** For each byte that JSON escapes, the letter after the backslash. */
const ESCAPES = Uint8Array.from({ length: 256 }, (_, byte) =>
  byte < 0x80 ? JSON.stringify(String.fromCharCode(byte)).slice(1, -1).charCodeAt(1) || 0 : 0,
);
const HEX = Buffer.from("0123456789abcdef");
const BACKSLASH = 0x5c;
const UNICODE_ESCAPE = 0x75;
const ESCAPED_MAX_BYTES = 6;
const FRAME_MAX_BYTES = 64;
let scratch = Buffer.alloc(0);

/** Escapes the bytes as they are. Decoding, `JSON.stringify` and encoding again would be most of a recording's cost. */
export function castOutput(elapsedMs: number, output: Buffer): Buffer {
  const bytes = isUtf8(output) ? output : Buffer.from(output.toString());
  const { length } = bytes;
  const neededBytes = ESCAPED_MAX_BYTES * length + FRAME_MAX_BYTES;
  if (scratch.length < neededBytes) scratch = Buffer.allocUnsafe(neededBytes);
  const line = scratch;
  const escapes = ESCAPES;
  let end = line.write(`[${seconds(elapsedMs)},"o","`);
  for (let at = 0; at < length; at++) {
    const byte = bytes[at] as number;
    const letter = escapes[byte] as number;
    if (letter === 0) {
      line[end++] = byte;
      continue;
    }
    line[end++] = BACKSLASH;
    line[end++] = letter;
    if (letter !== UNICODE_ESCAPE) continue;
    line[end++] = 0x30;
    line[end++] = 0x30;
    line[end++] = 0x30 + (byte >> 4);
    line[end++] = HEX[byte & 15] as number;
  }
  end += line.write('"]\n', end);
  return Buffer.from(line.subarray(0, end));
}
