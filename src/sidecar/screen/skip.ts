import { CR, ESC, LF } from "./ascii.ts";
import type { Emulator } from "./emulator.ts";

export type Skip = { bytes: number; pen: string };

/**
 * Finds how much of a run of plain output need not be emulated, and the SGR sequences that stand in for it.
 *
 * Plain output never moves the cursor up. So from any row, one line feed for each row reaches the bottom, and one more
 * for each line that the buffer holds replaces them all. What comes before those leaves only the pen and the cursor's
 * column, and a cut in front of a carriage return settles the column.
 */
export function findSkip({ core, terminal }: Emulator, plain: Buffer): Skip | undefined {
  const grid = core.buffers.active;
  const scrollsWhole = grid.scrollTop === 0 && grid.scrollBottom === terminal.rows - 1;
  const { charset, _charsets: designated } = core._charsetService;
  if (!scrollsWhole || terminal.modes.reverseWraparoundMode || charset || designated[0]) return undefined;
  let at = plain.length;
  for (let feeds = terminal.rows + grid.lines.maxLength; feeds > 0; feeds--) {
    at = lastBefore(plain, LF, at);
    if (at < 0) return undefined;
  }
  const cut = plain.lastIndexOf(CR, at);
  return cut > 0 ? { bytes: cut, pen: penChanges(plain, cut) } : undefined;
}

/** To `lastIndexOf`, an offset of -1 means the last byte. */
const lastBefore = (bytes: Buffer, byte: number, end: number): number =>
  end > 0 ? bytes.lastIndexOf(byte, end - 1) : -1;

const SGR_FINAL = 0x6d;
/** Twelve kinds of parameter byte and none, so this many fit exactly in a number. */
const KEY_BASE = 13;
const KEY_MAX_BYTES = 14;
const RESET_KEYS = [0, 1, 1 * KEY_BASE + 1];

/** Each SGR sets some attributes to constants, so only the last copy of each counts, and none before a reset. */
function penChanges(plain: Buffer, end: number): string {
  const seen = new Set<number>();
  const changes: string[] = [];
  for (let start = lastBefore(plain, ESC, end); start >= 0; start = lastBefore(plain, ESC, start)) {
    let last = start + 2;
    let key = 0;
    for (; (plain[last] as number) < 0x40; last++) key = key * KEY_BASE + (plain[last] as number) - 0x2f;
    if (plain[last] !== SGR_FINAL) continue;
    if (last - start - 2 <= KEY_MAX_BYTES) {
      if (seen.has(key)) continue;
      seen.add(key);
    }
    changes.push(plain.toString("latin1", start, last + 1));
    if (RESET_KEYS.includes(key)) break;
  }
  return changes.reverse().join("");
}
