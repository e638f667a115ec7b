import { CATCH_UP_MAX_BYTES } from "../../protocol/limits.ts";
import { CSI, OSC, ST } from "./ascii.ts";
import { cellPen, NARROW } from "./cells.ts";
import { setPen, UNPROTECT } from "./pen.ts";
import { BG, CELL_WORDS, type Core, type Line, type Pen } from "./xterm-internals.ts";

const DEFAULT_PEN: Pen = { fg: 0, bg: 0, extended: undefined };
const RESET_PEN = `${CSI}m`;
const END_LINK = `${OSC}8;;${ST}`;

/** One repaint runs at a time, so all share it. The system gives it memory only as it is written. */
let canvas: Buffer | undefined;

/** Writes cells as bytes, changing the viewer's pen only where it must. Only the newest brush may be used. */
export class Brush {
  readonly bytes: Buffer;
  /** Past the end of `bytes` it still counts, and what is written is lost. */
  length = 0;
  readonly #core: Core;
  readonly #sequences = new Map<number, { bg: number; sequence: string }>();
  #pen = DEFAULT_PEN;
  #link = "";

  constructor(core: Core) {
    this.bytes = canvas ?? Buffer.allocUnsafeSlow(CATCH_UP_MAX_BYTES);
    canvas = this.bytes;
    this.#core = core;
  }

  /** For short ASCII, a loop is several times faster than a call into the runtime. */
  write(text: string): void {
    const { bytes } = this;
    for (let at = 0; at < text.length; at++) {
      const code = text.charCodeAt(at);
      if (code >= 0x80) {
        if (this.length < bytes.length) this.length += bytes.write(text.slice(at), this.length);
        return;
      }
      bytes[this.length++] = code;
    }
  }

  /** Writes the ASCII cells from `from` that share its pen, which are most of a repaint, and counts them. */
  writeAscii({ _data: words }: Line, from: number, end: number): number {
    const fg = words[from * CELL_WORDS + 1];
    const bg = words[from * CELL_WORDS + 2] as number;
    if (bg & BG.extended) return 0;
    const { bytes, length: start } = this;
    const narrow = NARROW;
    const step = CELL_WORDS;
    let length = start;
    for (let at = from * step; at < end * step; at += step) {
      const code = (words[at] as number) - narrow;
      if (code < 0x20 || code > 0x7e || words[at + 1] !== fg || words[at + 2] !== bg) break;
      bytes[length++] = code;
    }
    this.length = length;
    return length - start;
  }

  use(pen: Pen = DEFAULT_PEN): void {
    const old = this.#pen;
    if (pen.fg === old.fg && pen.bg === old.bg && pen.extended === old.extended) return;
    const link = this.#beginLink(pen);
    // Only in xterm.js does resetting the pen end protection too.
    if (old.bg & ~pen.bg & BG.protected) this.write(UNPROTECT);
    this.write(this.#sequenceFor(pen));
    if (link !== this.#link) this.write(link || END_LINK);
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
    this.use({ fg: 0, bg: background, extended: undefined });
    this.write(`${CSI}${count}X`);
  }

  #sequenceFor(pen: Pen): string {
    if (pen.extended) return setPen(pen);
    if (pen.fg === 0 && pen.bg === 0) return RESET_PEN;
    const known = this.#sequences.get(pen.fg);
    if (known?.bg === pen.bg) return known.sequence;
    const sequence = setPen(pen);
    this.#sequences.set(pen.fg, { bg: pen.bg, sequence });
    return sequence;
  }

  #beginLink({ extended }: Pen): string {
    const link = extended?.urlId ? this.#core._oscLinkService.getLinkData(extended.urlId) : undefined;
    return link ? `${OSC}8;${link.id === undefined ? "" : `id=${link.id}`};${link.uri}${ST}` : "";
  }
}
