import { CSI, ST } from "./ascii.ts";
import { Brush } from "./brush.ts";
import { backgroundOf, cellBefore, cellText, cellWidth, isPrintable, usedCells } from "./cells.ts";
import type { Emulator } from "./emulator.ts";
import type { Grid, Line } from "./xterm-internals.ts";

/** A grid's lines from `first` on. They are drawn newest first, so that the oldest are the ones that do not fit. */
export function paintLines(
  { core, terminal }: Emulator,
  grid: Grid,
  first: number,
  maxBytes: number,
): { bytes: Buffer; complete: boolean } {
  const { cols, rows } = terminal;
  const brush = new Brush(core);
  const ends = [0];
  let below: Line | undefined;
  for (let index = grid.ybase + rows - 1; index >= first; index--) {
    const line = grid.lines.get(index);
    if (!line) break;
    paintLine(brush, line, cols);
    if (below) paintBreak(brush, line, below, cols);
    if (brush.length > maxBytes) break;
    ends.push(brush.length);
    below = line;
  }
  const drawn = ends.length - 1;
  const blankRows = "\r\n".repeat(Math.max(0, rows - Math.max(1, drawn)));
  const out = Buffer.allocUnsafe(blankRows.length + (ends[drawn] as number));
  out.write(blankRows);
  const canvas = new Uint8Array(brush.bytes.buffer);
  for (let part = 1; part <= drawn; part++) {
    out.set(canvas.subarray(ends[part - 1], ends[part]), out.length - (ends[part] as number));
  }
  return { bytes: out, complete: drawn === grid.ybase + rows - first };
}

/** Draws a line from its first column, on a row that is blank but perhaps for the background of its first cell. */
export function paintLine(brush: Brush, line: Line, cols: number): void {
  // A row that a wrap scrolls in takes the background of the character that wrapped.
  const tinted = line.isWrapped && backgroundOf(line, 0) !== 0;
  const end = tinted ? cols : usedCells(line, cols);
  let cursor = 0;
  for (let x = 0; x < end; ) {
    const from = x;
    const printable = isPrintable(line, x, cols);
    const background = backgroundOf(line, x);
    if (!printable) {
      while (x < cols && !isPrintable(line, x, cols) && backgroundOf(line, x) === background) x++;
      if (background === 0 && !tinted) continue;
    }
    if (from > cursor) brush.write(`${CSI}${from - cursor}C`);
    if (printable) x += paintText(brush, line, x, end);
    else brush.erase(background, x - from);
    cursor = printable ? x : from;
  }
  brush.use();
}

/** Draws one character or more, and gives how many cells they take. */
function paintText(brush: Brush, line: Line, x: number, end: number): number {
  brush.useCell(line, x);
  const cells = brush.writeAscii(line, x, end);
  if (cells > 0) return cells;
  const width = cellWidth(line, x);
  // A mark in a cell of its own must not join the character before it, and any sequence keeps them apart.
  if (width === 0) brush.write(ST);
  brush.write(cellText(line, x));
  return width || 1;
}

/** Takes the cursor from a line that is drawn to the start of the next. Only a real wrap marks a row as wrapped. */
export function paintBreak(brush: Brush, above: Line, below: Line, cols: number): void {
  if (!below.isWrapped) {
    brush.write("\r\n");
    return;
  }
  const full = isPrintable(above, cellBefore(above, cols), cols);
  if (full && isPrintable(below, 0, cols) && cellWidth(below, 0) > 0) return;
  brush.write(full ? " \r" : `${CSI}${cols}G  \r`);
  brush.erase(0, 1);
  if (full) return;
  brush.write(`${CSI}A${CSI}${cols}G`);
  brush.erase(backgroundOf(above, cols - 1), 1);
  brush.write(`${CSI}B\r`);
  brush.use();
}
