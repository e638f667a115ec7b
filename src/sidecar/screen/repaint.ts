import { KIB } from "../../protocol/limits.ts";
import { CSI, OSC, ST } from "./ascii.ts";
import { Brush } from "./brush.ts";
import { cellBefore, cellText, cellWidth, isPrintable } from "./cells.ts";
import { Emulator } from "./emulator.ts";
import { paintKittyStack, paintModes, paintTitlesAndColors } from "./modes.ts";
import { paintLines } from "./paint-line.ts";
import { setPen, UNPROTECT } from "./pen.ts";
import type { PaintedScrollback } from "./scrollback.ts";
import { BG, type Charset, type Grid } from "./xterm-internals.ts";

/** Cancels a sequence that was cut off, resets, and then undoes what a reset leaves alone in one terminal or another. */
const RESET = [
  `\x18${CSI}?1049l\x1bc${CSI}?25l${CSI}?12l${CSI}20l${CSI}0 q`,
  `${CSI}?1000l${CSI}?1006l${CSI}?1004l${CSI}?2004l`,
  ...[104, 110, 111, 112].map((code) => `${OSC}${code}${ST}`),
].join("");

/** Room for everything but the lines: titles, colours, tab stops and the breaks between blank rows. */
const STATE_MAX_BYTES = 192 * KIB;
const TAB_WIDTH = 8;

/** The bytes that bring any terminal of the same size to the emulator's state. */
export function repaint(emulator: Emulator, scrollback: PaintedScrollback, maxBytes: number): Buffer {
  const { core, extras } = emulator;
  const { normal, alt, active } = core.buffers;
  const roomBytes = maxBytes - STATE_MAX_BYTES;
  const parts: (string | Buffer)[] = [RESET, paintTitlesAndColors(emulator)];
  const altLines = active === alt ? paintLines(emulator, alt, alt.ybase, roomBytes).bytes : undefined;
  if (!altLines) {
    // These outlast the alternate screen, and the next program to enter it finds them there.
    const kept = paintKittyStack(extras.kitty.alternate) + paintSavedCursor(alt);
    if (kept) parts.push(`${CSI}?47h${kept}${CSI}?47l${CSI}H`);
  }
  const oldest = scrollback.update();
  const newer = paintLines(emulator, normal, oldest.lines, roomBytes - oldest.bytes.length - (altLines?.length ?? 0));
  parts.push(newer.complete ? oldest.bytes : "", newer.bytes);
  parts.push(paintGridState(emulator, normal) + paintKittyStack(extras.kitty.normal));
  if (altLines) {
    // Terminals keep the cursor of mode 1049 in different places, so it is set with that mode.
    parts.push(`${withSavedCursor(normal, `${CSI}?1049h`)}${CSI}r${CSI}2J`, altLines);
    parts.push(paintGridState(emulator, alt) + paintKittyStack(extras.kitty.alternate));
  }
  const brush = new Brush(core);
  brush.write(paintModes(emulator));
  paintCursor(brush, emulator);
  parts.push(brush.bytes.subarray(0, brush.length));
  return Buffer.concat(parts.map((part) => (typeof part === "string" ? Buffer.from(part) : part)));
}

const moveTo = (x: number, y: number): string => `${CSI}${y + 1};${x + 1}H`;

function paintGridState({ terminal: { cols, rows } }: Emulator, grid: Grid): string {
  let out = "";
  const columns = Array.from({ length: cols - 1 }, (_, index) => index + 1);
  if (columns.some((x) => Boolean(grid.tabs[x]) !== (x % TAB_WIDTH === 0))) {
    out += `${CSI}3g${columns.map((x) => (grid.tabs[x] ? `${CSI}${x + 1}G\x1bH` : "")).join("")}`;
  }
  out += paintSavedCursor(grid);
  if (grid.scrollTop > 0 || grid.scrollBottom < rows - 1)
    out += `${CSI}${grid.scrollTop + 1};${grid.scrollBottom + 1}r`;
  return out;
}

function paintSavedCursor(grid: Grid): string {
  const { savedX, savedY, ybase, savedCurAttrData: pen, savedCharset } = grid;
  return savedX > 0 || savedY > ybase || pen.fg || pen.bg || savedCharset ? withSavedCursor(grid, "\x1b7") : "";
}

/** Runs `save` with the cursor, pen and character set that the grid has saved. */
function withSavedCursor(grid: Grid, save: string): string {
  const { fg, bg } = grid.savedCurAttrData;
  const place = moveTo(grid.savedX, Math.max(0, grid.savedY - grid.ybase));
  const undo = `${bg & BG.protected ? UNPROTECT : ""}${CSI}m${designate(0, undefined)}`;
  return place + setPen({ fg, bg }) + designate(0, grid.savedCharset) + save + undo;
}

let charsetNames: Map<Charset, string> | undefined;

function designate(level: number, charset: Charset): string {
  if (!charsetNames) {
    const probe = new Emulator({ cols: 2, rows: 1 });
    charsetNames = new Map();
    for (const name of "0A4C5RQKYE6ZH7=B") {
      probe.write(`\x1b(${name}`);
      charsetNames.set(probe.core._charsetService.charset, name);
    }
  }
  return `\x1b${"()*+"[level]}${charsetNames.get(charset)}`;
}

/** What must come before the cursor is placed, and what can wait until the last character is printed. */
function paintCharsets({ core }: Emulator): { early: string; late: string } {
  const { charset, glevel, _charsets: designated } = core._charsetService;
  let out = designated.map((set, level) => (set ? designate(level, set) : "")).join("");
  out += ["", "\x0e", "\x1bn", "\x1bo"][glevel];
  if (charset === designated[glevel]) return { early: "", late: out };
  // Restoring the cursor brings back a character set without designating it.
  if (charset === core.buffers.active.savedCharset) return { early: `${out}\x1b8${CSI}m`, late: "" };
  return { early: "", late: out + designate(glevel, charset) };
}

function paintCursor(brush: Brush, emulator: Emulator): void {
  const { core, terminal } = emulator;
  const { cols, modes } = terminal;
  const grid = core.buffers.active;
  const line = grid.lines.get(grid.ybase + grid.y);
  const pen = core._inputHandler._curAttrData;
  const y = Math.max(0, grid.y - (modes.originMode ? grid.scrollTop : 0));
  const x = Math.min(grid.x, cols);
  const charsets = paintCharsets(emulator);
  const drawingModes = charsets.late + (modes.wraparoundMode ? "" : `${CSI}?7l`) + (modes.insertMode ? `${CSI}4h` : "");
  brush.write(charsets.early + (modes.originMode ? `${CSI}?6h` : ""));
  const last = line && x > 0 ? cellBefore(line, x) : 0;
  const printable = line !== undefined && isPrintable(line, last, cols) && last + (cellWidth(line, last) || 1) === x;
  // Only printing leaves a wrap pending, or a character for the next mark to join, so the last one is printed again.
  if (printable && core._inputHandler._parser.precedingJoinState !== 0) {
    brush.write(moveTo(last, y) + drawingModes + (modes.insertMode ? `${CSI}${cellWidth(line, last)}P` : ""));
    brush.use(pen);
    brush.write(cellText(line, last));
    return;
  }
  if (line && x === cols) {
    brush.write(moveTo(printable ? last : cols - 1, y));
    brush.useCell(line, printable ? last : cols - 1);
    brush.write(`${printable ? cellText(line, last) : " "}${ST}`);
    // In xterm a mark that joins nothing takes a column, even past the edge.
    if (grid.x > cols) brush.write("\u200b");
  } else brush.write(moveTo(x, y));
  brush.use(pen);
  brush.write(drawingModes);
}
