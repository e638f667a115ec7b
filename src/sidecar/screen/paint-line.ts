import { DIMENSION_MAX } from "../../protocol/limits.ts";
import { CSI, OSC, ST } from "./ascii.ts";
import { setPen, UNPROTECT } from "./pen.ts";
import { BG, CELL_WORDS, COLOR, CONTENT, type Core, type Line, type Pen } from "./xterm-internals.ts";

const RESET_PEN = `${CSI}m`;
/** The content of an empty cell, to which a narrow character adds its code point. */
const NARROW = 1 << CONTENT.widthShift;
const END_LINK = `${OSC}8;;${ST}`;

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

function beginLink(core: Core, { extended }: Pen): string {
  const link = extended?.urlId ? core._oscLinkService.getLinkData(extended.urlId) : undefined;
  return link ? `${OSC}8;${link.id === undefined ? "" : `id=${link.id}`};${link.uri}${ST}` : "";
}

/** Writes cells, changing the viewer's pen only where it must. It starts from the default pen. */
export class Brush {
  out = "";
  readonly #core: Core;
  #pen: Pen = { fg: 0, bg: 0 };
  #link = "";

  constructor(core: Core) {
    this.#core = core;
  }

  use(pen: Pen): void {
    const old = this.#pen;
    if (pen.fg === old.fg && pen.bg === old.bg && pen.extended === old.extended) return;
    const link = beginLink(this.#core, pen);
    // Only in xterm.js does resetting the pen end protection too.
    if (old.bg & ~pen.bg & BG.protected) this.out += UNPROTECT;
    this.out += pen.fg === 0 && pen.bg === 0 && !pen.extended ? RESET_PEN : setPen(pen);
    if (link !== this.#link) this.out += link || END_LINK;
    this.#pen = pen;
    this.#link = link;
  }

  useCell(line: Line, x: number): void {
    const bg = line._data[x * CELL_WORDS + 2] as number;
    const same = bg === this.#pen.bg && line._data[x * CELL_WORDS + 1] === this.#pen.fg;
    if (!same || bg & BG.extended) this.use(cellPen(line, x));
  }

  /** Blanks cells without moving. Unlike erasing the line, this leaves it marked as wrapped. */
  erase(background: number, count: number): void {
    this.use({ fg: 0, bg: background });
    this.out += `${CSI}${count}X`;
  }

  finish(): string {
    this.use({ fg: 0, bg: 0 });
    return this.out;
  }
}

const backgroundOf = (line: Line, x: number): number => (line._data[x * CELL_WORDS + 2] as number) & COLOR.all;

/** Half of a wide character, left at the edge by a resize or a shift, cannot be printed and counts as blank. */
export function isPrintable(line: Line, x: number, cols: number): boolean {
  return ((line._data[x * CELL_WORDS] as number) & CONTENT.any) !== 0 && x + cellWidth(line, x) <= cols;
}

/** The column of the character that covers the cell before `x`. */
export const cellBefore = (line: Line, x: number): number => (x >= 2 && cellWidth(line, x - 2) === 2 ? x - 2 : x - 1);

function usedCells({ _data: words }: Line, cols: number): number {
  let at = (cols - 1) * CELL_WORDS;
  while (at >= 0 && words[at] === NARROW && words[at + 2] === 0) at -= CELL_WORDS;
  return at / CELL_WORDS + 1;
}

const runBytes = Buffer.alloc(DIMENSION_MAX);

/** The ASCII cells from `from` that share its pen. Most of a repaint is these, and a string for each would be slow. */
function asciiRun({ _data: words }: Line, from: number, end: number): string {
  const fg = words[from * CELL_WORDS + 1];
  const bg = words[from * CELL_WORDS + 2] as number;
  if (bg & BG.extended) return "";
  let count = 0;
  for (let at = from * CELL_WORDS; at < end * CELL_WORDS; at += CELL_WORDS) {
    const code = (words[at] as number) - NARROW;
    if (code < 0x20 || code > 0x7e || words[at + 1] !== fg || words[at + 2] !== bg) break;
    runBytes[count++] = code;
  }
  return runBytes.toString("latin1", 0, count);
}

/** Draws a line from its first column, on a row that is blank but perhaps for the background of its first cell. */
export function paintLine(core: Core, line: Line, cols: number): string {
  const brush = new Brush(core);
  // A row that a wrap scrolls in takes the background of the character that wrapped.
  const tinted = line.isWrapped && backgroundOf(line, 0) !== 0;
  let cursor = 0;
  const moveTo = (x: number): void => {
    if (x > cursor) brush.out += `${CSI}${x - cursor}C`;
    cursor = x;
  };
  const end = tinted ? cols : usedCells(line, cols);
  for (let x = 0; x < end; ) {
    if (isPrintable(line, x, cols)) {
      const width = cellWidth(line, x);
      moveTo(x);
      brush.useCell(line, x);
      // A mark in a cell of its own must not join the character before it, and any sequence keeps them apart.
      if (width === 0) brush.out += ST;
      const run = asciiRun(line, x, end);
      brush.out += run || cellText(line, x);
      x += run.length || width || 1;
      cursor = x;
      continue;
    }
    const background = backgroundOf(line, x);
    const from = x++;
    while (x < cols && !isPrintable(line, x, cols) && backgroundOf(line, x) === background) x++;
    if (background === 0 && !tinted) continue;
    moveTo(from);
    brush.erase(background, x - from);
  }
  return brush.finish();
}

/** Takes the cursor from a line that is drawn to the start of the next. Only a real wrap marks a row as wrapped. */
export function paintBreak(core: Core, above: Line, below: Line, cols: number): string {
  if (!below.isWrapped) return "\r\n";
  const full = isPrintable(above, cellBefore(above, cols), cols);
  if (full && isPrintable(below, 0, cols) && cellWidth(below, 0) > 0) return "";
  const brush = new Brush(core);
  brush.out = full ? " \r" : `${CSI}${cols}G  \r`;
  brush.erase(0, 1);
  if (!full) {
    brush.out += `${CSI}A${CSI}${cols}G`;
    brush.erase(backgroundOf(above, cols - 1), 1);
    brush.out += `${CSI}B\r`;
  }
  return brush.finish();
}
