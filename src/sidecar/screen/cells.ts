import { BG, CELL_WORDS, COLOR, CONTENT, type Line, type Pen } from "./xterm-internals.ts";

/** The content of an empty cell, to which a narrow character adds its code point. */
export const NARROW = 1 << CONTENT.widthShift;

export const cellWidth = (line: Line, x: number): number =>
  (line._data[x * CELL_WORDS] as number) >>> CONTENT.widthShift;

export function cellText(line: Line, x: number): string {
  const content = line._data[x * CELL_WORDS] as number;
  if (content & CONTENT.combined) return line._combined[x] as string;
  return content & CONTENT.codePoint ? String.fromCodePoint(content & CONTENT.codePoint) : "";
}

export function cellPen(line: Line, x: number): Pen {
  const bg = line._data[x * CELL_WORDS + 2] as number;
  const extended = bg & BG.extended ? line._extendedAttrs[x] : undefined;
  return { fg: line._data[x * CELL_WORDS + 1] as number, bg, extended };
}

export const backgroundOf = (line: Line, x: number): number => (line._data[x * CELL_WORDS + 2] as number) & COLOR.all;

/** Half of a wide character, left at the edge by a resize or a shift, cannot be printed and counts as blank. */
export function isPrintable(line: Line, x: number, cols: number): boolean {
  return ((line._data[x * CELL_WORDS] as number) & CONTENT.any) !== 0 && x + cellWidth(line, x) <= cols;
}

/** The column of the character that covers the cell before `x`. */
export const cellBefore = (line: Line, x: number): number => (x >= 2 && cellWidth(line, x - 2) === 2 ? x - 2 : x - 1);

/** How many cells there are up to the last that is not blank. */
export function usedCells({ _data: words }: Line, cols: number): number {
  let at = (cols - 1) * CELL_WORDS;
  while (at >= 0 && words[at] === NARROW && words[at + 2] === 0) at -= CELL_WORDS;
  return at / CELL_WORDS + 1;
}
