import unicode11 from "@xterm/addon-unicode11";
import headless, { type Terminal } from "@xterm/headless";
import type { Size } from "../../../src/protocol/fields.ts";
import { mendXterm } from "../../../src/protocol/xterm-mend.ts";
import { Extras } from "../../../src/sidecar/screen/extras.ts";
import { Screen } from "../../../src/sidecar/screen/screen.ts";
import { type Core, coreOf, type Grid } from "../../../src/sidecar/screen/xterm-internals.ts";

/** An xterm as a browser sets it up, with none of the sidecar's shortcuts or bounds. */
export class Viewer {
  readonly terminal: Terminal;
  readonly core: Core;
  /** Whatever it would have typed by itself. */
  typed = "";
  readonly #extras: Extras;

  constructor(size: Size, scrollback = 1000) {
    this.terminal = new headless.Terminal({
      cols: size.cols,
      rows: size.rows,
      scrollback,
      allowProposedApi: true,
      logLevel: "off",
      windowOptions: { pushTitle: true, popTitle: true, getWinSizeChars: true },
    });
    this.terminal.loadAddon(new unicode11.Unicode11Addon());
    this.terminal.unicode.activeVersion = "11";
    this.core = coreOf(this.terminal);
    mendXterm(this.terminal);
    this.#extras = new Extras(this.terminal);
    // xterm forgets a link when the line it was opened on goes, even if cells still point to it.
    const links = [{ uri: "" }];
    this.core._oscLinkService.registerLink = (link): number => links.push(link) - 1;
    this.core._oscLinkService.getLinkData = (id): { uri: string } | undefined => links[id];
    this.terminal.onData((data) => {
      this.typed += data;
    });
  }

  write(data: Uint8Array | string): this {
    this.core._inputHandler.parse(data);
    return this;
  }

  get text(): string[] {
    const buffer = this.terminal.buffer.active;
    return Array.from({ length: buffer.length }, (_, y) => buffer.getLine(y)?.translateToString(true) ?? "");
  }

  /** All that a person could see, or that later output could reveal. */
  get state(): object {
    const { terminal, core } = this;
    const handler = core._inputHandler;
    const alternate = terminal.buffer.active.type === "alternate";
    const { x, y } = core.buffers.active;
    return {
      normal: { ...this.#grid(core.buffers.normal), lines: this.#lines("normal") },
      alternate: alternate && { ...this.#grid(core.buffers.alt), lines: this.#lines("alternate") },
      cursor: { x: Math.min(x, terminal.cols), y, hidden: core.coreService.isCursorHidden },
      pen: this.#look(handler._curAttrData),
      modes: { ...terminal.modes, ...core.coreService.decPrivateModes },
      options: [terminal.options.convertEol, terminal.options.cursorBlink],
      mouseEncoding: core.coreMouseService.activeEncoding,
      charset: [core._charsetService.charset, core._charsetService.glevel],
      titles: [handler._windowTitle, handler._iconName, handler._windowTitleStack, handler._iconNameStack],
      extras: { ...this.#extras },
    };
  }

  #grid(grid: Grid): object {
    const { cols, rows } = this.terminal;
    const clamp = (value: number, size: number): number => Math.max(0, Math.min(value, size - 1));
    return {
      region: [grid.scrollTop, grid.scrollBottom],
      tabs: Array.from({ length: cols - 1 }, (_, x) => (grid.tabs[x + 1] ? "T" : "-")).join(""),
      saved: [clamp(grid.savedX, cols), clamp(grid.savedY - grid.ybase, rows), this.#look(grid.savedCurAttrData)],
      savedCharset: grid.savedCharset,
    };
  }

  #lines(type: "normal" | "alternate"): string[] {
    const buffer = this.terminal.buffer[type];
    const { cols, rows } = this.terminal;
    const first = type === "alternate" ? buffer.baseY : 0;
    const cell = buffer.getNullCell();
    return Array.from({ length: buffer.baseY + rows - first }, (_, index) => {
      const line = buffer.getLine(first + index);
      let text = index > 0 && line?.isWrapped ? "↳" : "";
      let last = "";
      for (let x = 0; x < cols && line?.getCell(x, cell); x += cell.getWidth() || 1) {
        const chars = x + cell.getWidth() > cols ? "" : cell.getChars();
        // A space that shows only its background may as well have been erased.
        const marked = cell.isInverse() || cell.isUnderline() || cell.isStrikethrough() || cell.isOverline();
        const blank = chars === "" || (chars === " " && !marked);
        const look = blank ? `${cell.getBgColorMode()}/${cell.getBgColor()}` : this.#look(cell);
        text += (look === last ? "" : `<${look}>`) + (chars || " ");
        last = look;
      }
      return text;
    });
  }

  #look(attributes: object): string {
    const pen = attributes as Record<string, () => number> & { extended: { urlId: number } };
    const read = (name: string): number => (pen[name] as () => number).call(pen);
    const flags = "Bold Dim Italic Blink Inverse Invisible Strikethrough Overline Protected".split(" ");
    const link = read("hasExtendedAttrs") ? this.core._oscLinkService.getLinkData(pen.extended.urlId) : undefined;
    const underline = read("getUnderlineStyle");
    return [
      ...["getFgColorMode", "getFgColor", "getBgColorMode", "getBgColor"].map(read),
      ...flags.filter((flag) => read(`is${flag}`)),
      underline ? `underline ${underline} ${read("getUnderlineColor")}` : "",
      link?.uri ? JSON.stringify(link) : "",
    ].join();
  }
}

/** A screen with a viewer who has seen all of its output. */
export class Watched {
  readonly screen: Screen;
  readonly viewer: Viewer;
  readonly frames: Buffer[] = [];
  replies = "";
  busy = false;

  constructor(size: Size = { cols: 80, rows: 24 }) {
    this.screen = new Screen(size, {
      reply: (bytes) => {
        this.replies += Buffer.from(bytes).toString();
      },
      busy: (busy) => {
        this.busy = busy;
      },
    });
    this.viewer = new Viewer(this.screen.size);
    this.screen.onResize(({ cols, rows }) => this.viewer.terminal.resize(cols, rows));
    let offset = 0;
    this.screen.onOutput(() => {
      const frame = Buffer.from(this.screen.read(offset));
      offset += frame.length;
      this.frames.push(frame);
      this.viewer.write(frame);
    });
  }

  get stream(): Buffer {
    return Buffer.concat(this.frames);
  }

  /** Writes the output, cut into pieces of these lengths over and over. */
  write(output: string | Uint8Array, lengths: number[] = [4096]): this {
    const bytes = Buffer.from(output);
    for (let at = 0, turn = 0; at < bytes.length; turn++) {
      const length = lengths[turn % lengths.length] as number;
      this.screen.write(bytes.subarray(at, at + length));
      at += length;
    }
    return this;
  }

  /** Resizes the screen and all of its viewers. */
  resize(size: Size): this {
    this.screen.resize(size);
    return this;
  }

  /** Attaches a viewer now, and keeps it up to date. */
  join(viewer: Viewer = new Viewer(this.screen.size)): Viewer {
    const repaint = this.screen.repaint();
    viewer.write(repaint.bytes).write(this.screen.read(repaint.offset));
    this.screen.onResize(({ cols, rows }) => viewer.terminal.resize(cols, rows));
    let offset = this.screen.end;
    this.screen.onOutput(() => {
      viewer.write(this.screen.read(offset));
      offset = this.screen.end;
    });
    return viewer;
  }

  [Symbol.dispose](): void {
    this.screen.dispose();
  }
}
