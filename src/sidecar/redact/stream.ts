import type { TerminalView } from "../contracts.ts";
import { LF } from "../screen/ascii.ts";
import type { Screen } from "../screen/index.ts";
import { bufferOf } from "../screen/words.ts";
import { CONTEXT_BYTES, type Redacted, type Redactor } from "./redactor.ts";

/** Shorter than the quiet that ends a send, so that a send's answer has a last word such as `npm`. */
const FLOWS_FOR_MS = 200;

export type Stream = Pick<TerminalView, "screen" | "exit" | "lastOutputAtMs">;

/** For how much longer output counts as flowing. Until then, even the public prefix of a secret is held back. */
export const flowingMs = ({ exit, lastOutputAtMs }: Stream): number =>
  exit ? 0 : Math.max(0, lastOutputAtMs + FLOWS_FOR_MS - performance.now());

/** The oldest offset that is safe to show: just after the ring's start could be the tail of a secret. */
export const oldestReadable = ({ start }: Screen): number => (start === 0 ? 0 : start + CONTEXT_BYTES);

/**
 * Redacts a stretch of a terminal's output. It keeps nothing between calls, so any number of readers can cut the stream
 * anywhere. The bytes may share the ring's memory. With `settled`, the output's end is not taken for a secret's start.
 */
export function readRedacted(redactor: Redactor, stream: Stream, from: number, to: number, settled = false): Redacted {
  const { screen, exit } = stream;
  const farthest = Math.max(screen.start, from - CONTEXT_BYTES);
  const around = bufferOf(screen.read(farthest, to + CONTEXT_BYTES - farthest));
  const { start, end } = bearingOn(around, from - farthest, to - farthest);
  const base = farthest + start;
  const ending = !exit && !settled && farthest + end === screen.end ? "hold" : "final";
  const piece = redactor.piece(around.subarray(start, end), from - base, to - base, ending, flowingMs(stream) > 0);
  return { bytes: piece.bytes, to: base + piece.to };
}

/** The lines that a stretch touches. Only a private key, which opens with dashes, makes earlier lines matter. */
function bearingOn(bytes: Buffer, from: number, to: number): { start: number; end: number } {
  const behind = bytes.subarray(0, from);
  const lineStart = behind.lastIndexOf(LF) + 1;
  return {
    start: behind.includes("-----") ? 0 : lineStart,
    end: bytes.indexOf(LF, to) + 1 || bytes.length,
  };
}
