import type { Size } from "../../protocol/fields.ts";
import { cellPen, cellText, cellWidth } from "./cells.ts";
import type { Emulator } from "./emulator.ts";
import { BG, FG } from "./xterm-internals.ts";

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

/** Neighbouring cells that are alike in these ways, starting at column `x`. */
export type Span = { text: string; x: number; dim: boolean; inverse: boolean };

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

export function spansOf({ terminal, core }: Emulator, y: number): Span[] {
  const grid = core.buffers.active;
  const line = y >= 0 && y < terminal.rows ? grid.lines.get(grid.ybase + y) : undefined;
  const spans: Span[] = [];
  for (let x = 0; line && x < terminal.cols; x += cellWidth(line, x) || 1) {
    const { fg, bg } = cellPen(line, x);
    const text = cellText(line, x) || " ";
    const dim = (bg & BG.dim) !== 0;
    const inverse = (fg & FG.inverse) !== 0;
    const last = spans.at(-1);
    if (last?.dim === dim && last.inverse === inverse) last.text += text;
    else spans.push({ text, x, dim, inverse });
  }
  return spans;
}
