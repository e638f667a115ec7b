import type { Screen } from "../screen/index.ts";
import { CONTEXT_BYTES, type Redacted, type Redactor } from "./redactor.ts";

/** The oldest offset that is safe to show: just after the ring's start could be the tail of a secret. */
export const oldestReadable = ({ start }: Screen): number => (start === 0 ? 0 : start + CONTEXT_BYTES);

export const bufferOf = (bytes: Uint8Array): Buffer => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);

/**
 * Redacts a stretch of a terminal's output. It keeps nothing between calls, so any number of readers can cut the stream
 * anywhere. The bytes may share the ring's memory.
 */
export function readRedacted(redactor: Redactor, screen: Screen, from: number, to: number, live: boolean): Redacted {
  const base = Math.max(screen.start, from - CONTEXT_BYTES);
  const context = bufferOf(screen.read(base, to + CONTEXT_BYTES - base));
  const ending = live && base + context.length === screen.end ? "hold" : "final";
  const piece = redactor.piece(context, from - base, to - base, ending);
  return { bytes: piece.bytes, to: base + piece.to };
}
