import type { Size } from "../../protocol/fields.ts";
import { cellPen, cellText, cellWidth } from "./cells.ts";
import type { Emulator } from "./emulator.ts";
import { BG, COLOR, FG } from "./xterm-internals.ts";

export type Rows = {
  /** Without trailing blanks. */
  lines: string[];
  /** Whether each row continues the one above it. */
  wrapped: boolean[];
};

export type ScreenView = Size &
  Rows & {
    /** Counted from 0. */
    cursor: { x: number; y: number; visible: boolean };
    title: string;
    modes: {
      bracketedPaste: boolean;
      alternateScreen: boolean;
      applicationCursorKeys: boolean;
      synchronizedOutput: boolean;
      mouse: boolean;
      focusEvents: boolean;
      /** The flags of the kitty keyboard protocol; 0 when it is off. */
      kittyKeyboard: number;
    };
  };

/** The default colour, a palette index, or `#rrggbb`. */
export type Color = undefined | number | string;

/** Neighbouring cells that look alike, starting at column `x`. */
export type Span = {
  text: string;
  x: number;
  dim: boolean;
  bold: boolean;
  italic: boolean;
  inverse: boolean;
  fg: Color;
  bg: Color;
};

/** Row 0 is the top of the screen, and the scrollback is above it. */
export function rowsOf({ terminal }: Emulator, from: number, to: number): Rows {
  const buffer = terminal.buffer.active;
  const first = Math.max(0, buffer.baseY + from);
  const rows = Array.from({ length: buffer.baseY + to - first }, (_, y) => buffer.getLine(first + y));
  return {
    lines: rows.map((row) => row?.translateToString(true, 0, terminal.cols).trimEnd() ?? ""),
    wrapped: rows.map((row) => row?.isWrapped ?? false),
  };
}

export function viewOf(emulator: Emulator, size: Size): ScreenView {
  const { terminal, core, extras } = emulator;
  const { modes } = terminal;
  const buffer = terminal.buffer.active;
  return {
    ...size,
    ...rowsOf(emulator, 0, size.rows),
    cursor: {
      x: Math.min(buffer.cursorX, size.cols - 1),
      y: buffer.cursorY,
      visible: !core.coreService.isCursorHidden,
    },
    title: core._inputHandler._windowTitle,
    modes: {
      bracketedPaste: modes.bracketedPasteMode,
      alternateScreen: buffer.type === "alternate",
      applicationCursorKeys: modes.applicationCursorKeysMode,
      synchronizedOutput: modes.synchronizedOutputMode,
      mouse: modes.mouseTrackingMode !== "none",
      focusEvents: modes.sendFocusMode,
      kittyKeyboard: extras.kittyFlags,
    },
  };
}

function colorOf(word: number): Color {
  const mode = word & COLOR.mode;
  if (mode === COLOR.rgb) return `#${(word & 0xffffff).toString(16).padStart(6, "0")}`;
  return mode === 0 ? undefined : word & 255;
}

export function spansOf({ terminal, core }: Emulator, y: number): Span[] {
  const grid = core.buffers.active;
  const line = y >= 0 && y < terminal.rows ? grid.lines.get(grid.ybase + y) : undefined;
  const spans: Span[] = [];
  let look = "";
  for (let x = 0; line && x < terminal.cols; x += cellWidth(line, x) || 1) {
    const { fg, bg } = cellPen(line, x);
    if (look !== `${fg} ${bg}`) {
      look = `${fg} ${bg}`;
      spans.push({
        text: "",
        x,
        dim: (bg & BG.dim) !== 0,
        bold: (fg & FG.bold) !== 0,
        italic: (bg & BG.italic) !== 0,
        inverse: (fg & FG.inverse) !== 0,
        fg: colorOf(fg),
        bg: colorOf(bg),
      });
    }
    (spans.at(-1) as Span).text += cellText(line, x) || " ";
  }
  return spans;
}
