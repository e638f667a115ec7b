import type { Format, OutputPage } from "../../protocol/driving.ts";
import { BatonError } from "../../protocol/errors.ts";
import type { TerminalView } from "../contracts.ts";
import type { Redactor } from "../redact/redactor.ts";
import { oldestReadable, readRedacted, type Stream } from "../redact/stream.ts";
import { LF } from "../screen/ascii.ts";
import { STRING_MAX_BYTES } from "../screen/filter.ts";
import type { Screen } from "../screen/index.ts";
import { sequenceBoundary, sequenceEnd } from "../screen/sequences.ts";
import { bufferOf } from "../screen/words.ts";
import { plainText } from "./plain-text.ts";

const CHARACTER_MAX_BYTES = 4;
const RESYNC_BYTES = 4096;
/** How far back a page looks to see whether it starts by redrawing a line. */
const BEHIND_BYTES = 256;

export type Readable = Stream & Pick<TerminalView, "incarnationId">;
export type PageRequest = {
  cursor: number;
  maxBytes: number;
  format: Format;
  /** The reader already knows how the output ends, so nothing there is held back. */
  settled?: boolean;
};
type ProcessState = Pick<OutputPage, "incarnationId" | "isRunning" | "exitCode" | "exitSignal">;

export const processState = ({ incarnationId, exit }: Readable): ProcessState => ({
  incarnationId,
  isRunning: exit === undefined,
  exitCode: exit?.exitCode,
  exitSignal: exit?.exitSignal,
});

/** Redacted output from a cursor. Its cost depends on its own size, never on how much came before. */
export function readPage(redactor: Redactor, terminal: Readable, request: PageRequest): OutputPage {
  const { screen } = terminal;
  const { cursor, maxBytes, format, settled } = request;
  if (cursor > screen.end) {
    throw new BatonError("VALIDATION_ERROR", `cursor: is past the end of this process's output, ${screen.end}.`);
  }
  const evicted = cursor < oldestReadable(screen);
  const from = evicted ? afterGap(screen) : characterStart(screen, cursor);
  const behindBytes = Math.min(BEHIND_BYTES, evicted ? 0 : from - screen.start);
  const behind = bufferOf(screen.read(from - behindBytes, behindBytes));
  // Markers and replacement characters can make a page longer than what it was read from.
  for (let limit = maxBytes; ; limit >>= 1) {
    const cut = pageEnd(screen, from, limit, format);
    const { bytes, to } = readRedacted(redactor, terminal, from, cut, settled);
    const output = format === "raw" ? bytes.toString() : plainPage(redactor, bytes, behind);
    if (Buffer.byteLength(output) > maxBytes && limit >= 2 * CHARACTER_MAX_BYTES) continue;
    const gap = evicted ? { from: cursor, to: from } : undefined;
    return { output, cursor: to, more: to >= cut && to < screen.end, gap, ...processState(terminal) };
  }
}

function plainPage(redactor: Redactor, bytes: Buffer, behind: Buffer): string {
  const text = plainText(bytes, behind);
  // Rubbing out can bring the parts of a secret together.
  return bytes.includes("\b") ? redactor.text(text) : text;
}

/** The start of a line if one is near, since the oldest byte may be inside a sequence. */
function afterGap(screen: Screen): number {
  const oldest = oldestReadable(screen);
  return characterStart(screen, oldest + screen.read(oldest, RESYNC_BYTES).indexOf(LF) + 1);
}

function characterStart(screen: Screen, offset: number): number {
  const bytes = screen.read(offset, 2 * CHARACTER_MAX_BYTES);
  const skip = bytes.findIndex((byte) => byte >> 6 !== 0b10);
  return offset + (offset > 0 && skip > 0 && skip < CHARACTER_MAX_BYTES ? skip : 0);
}

/** Ends a page after a line if that leaves it half full, and otherwise between sequences. */
function pageEnd(screen: Screen, from: number, limit: number, format: Format): number {
  const bytes = bufferOf(screen.read(from, limit));
  if (from + bytes.length === screen.end) return screen.end;
  const lineEnd = bytes.lastIndexOf(LF) + 1;
  const length = lineEnd > limit / 2 ? lineEnd : sequenceBoundary(bytes);
  if (length > 0) return from + length;
  // One sequence is longer than the page. Raw output must be cut; plain output has nothing of it.
  return from + (format === "raw" ? bytes.length : sequenceEnd(screen.read(from, STRING_MAX_BYTES), 0));
}
