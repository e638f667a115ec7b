import { KIB } from "../../protocol/limits.ts";
import { Brush } from "./brush.ts";
import type { Emulator } from "./emulator.ts";
import { paintBreak, paintLine } from "./paint-line.ts";
import type { Grid, Line } from "./xterm-internals.ts";

const KEPT_MAX_BYTES = 256 * KIB;

/** The oldest lines of the scrollback, painted ahead of time, so that a repaint costs little more than the screen. */
export class PaintedScrollback {
  readonly #emulator: Emulator;
  #grid: Grid | undefined;
  #bytes = Buffer.alloc(0);
  #lineBytes: number[] = [];
  /** How many of those lines have left the scrollback since. */
  #trimmed = 0;

  constructor(emulator: Emulator) {
    this.#emulator = emulator;
    emulator.terminal.onResize(() => this.#forget());
    for (const prefix of ["", "?"]) {
      // When it erases above the cursor, xterm can unwrap a line of the scrollback by mistake.
      emulator.terminal.parser.registerCsiHandler({ prefix, final: "J" }, ([part]) => {
        if (part === 1) this.#forget();
        return false;
      });
    }
  }

  /** Paints the lines that have arrived since the last call, and gives all that it has, each with its break. */
  update(): { bytes: Buffer; lines: number } {
    const { core, terminal } = this.#emulator;
    const grid = core.buffers.normal;
    // A reset replaces the grid.
    if (grid !== this.#grid) {
      this.#grid = grid;
      this.#forget();
      grid.lines.onTrim((count) => {
        this.#trimmed += count;
      });
    }
    const lineBytes = this.#lineBytes;
    const kept = this.#bytes.subarray(lineBytes.splice(0, this.#trimmed).reduce((sum, bytes) => sum + bytes, 0));
    this.#trimmed = 0;
    const brush = new Brush(core);
    let fitting = 0;
    // A break depends on the line below it, which can change until that too has left the screen.
    for (let index = lineBytes.length; index < grid.ybase - 1; index++) {
      const line = grid.lines.get(index) as Line;
      paintLine(brush, line, terminal.cols);
      paintBreak(brush, line, grid.lines.get(index + 1) as Line, terminal.cols);
      if (kept.length + brush.length > KEPT_MAX_BYTES) break;
      lineBytes.push(brush.length - fitting);
      fitting = brush.length;
    }
    this.#bytes = fitting > 0 ? Buffer.concat([kept, brush.bytes.subarray(0, fitting)]) : kept;
    return { bytes: this.#bytes, lines: lineBytes.length };
  }

  #forget(): void {
    this.#bytes = Buffer.alloc(0);
    this.#lineBytes = [];
  }
}
