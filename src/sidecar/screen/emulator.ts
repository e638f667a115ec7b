import unicode11 from "@xterm/addon-unicode11";
import type { ITerminalAddon, IUnicodeVersionProvider, Terminal } from "@xterm/headless";
import headless from "@xterm/headless";
import type { Size } from "../../protocol/fields.ts";
import { MIB } from "../../protocol/limits.ts";
import { mendXterm } from "../../protocol/xterm-mend.ts";
import { Extras } from "./extras.ts";
import { type Core, coreOf, type Link } from "./xterm-internals.ts";

/** A cell takes 12 bytes in each of two buffers. An 8K display full of 6x12 characters has fewer. */
export const AREA_MAX_CELLS = 500_000;
const SCROLLBACK_LINES = 1000;
export const COMBINING_MARKS_MAX = 16;
/** How many times narrower one step of a resize may make the screen. */
const NARROWING_MAX = 8;
const TITLE_MAX_CHARS = 1024;
const LINKS_MAX_CHARS = MIB;
const LINK_MAX_CHARS = 8192;
const LINK_OVERHEAD_CHARS = 128;

/** Keeps the width, which decides how text wraps, and gives up rows. */
export const fitSize = ({ cols, rows }: Size): Size => ({
  cols,
  rows: Math.min(rows, Math.floor(AREA_MAX_CELLS / cols)),
});

const scrollbackFor = (cols: number): number => Math.min(SCROLLBACK_LINES, Math.floor(AREA_MAX_CELLS / cols));

/** A headless xterm that parses at once, and whose memory no output can grow without bound. */
export class Emulator {
  readonly terminal: Terminal;
  readonly core: Core;
  readonly extras: Extras;

  constructor(size: Size) {
    this.terminal = new headless.Terminal({
      cols: Math.max(2, size.cols),
      rows: size.rows,
      scrollback: scrollbackFor(size.cols),
      allowProposedApi: true,
      logLevel: "off",
      windowOptions: { pushTitle: true, popTitle: true },
    });
    this.core = coreOf(this.terminal);
    this.extras = new Extras(this.terminal);
    this.terminal.unicode.register(boundedUnicode());
    this.terminal.unicode.activeVersion = "11";
    boundLinks(this.core);
    boundTitles(this.core);
    mendXterm(this.terminal);
    for (const final of "LMST") {
      this.core._inputHandler.registerCsiHandler({ final }, ({ params }) => {
        params[0] = Math.min(params[0] as number, this.terminal.rows);
        return false;
      });
    }
  }

  get betweenSequences(): boolean {
    return this.core._inputHandler._parser.currentState === 0;
  }

  write(data: string | Uint8Array): void {
    try {
      this.core._inputHandler.parse(data);
    } catch {
      // A fault in xterm costs this screen the rest of one short slice. Thrown, it would end every session here.
      this.core._inputHandler._parser.reset();
    }
  }

  resize({ cols, rows }: Size): void {
    const { terminal } = this;
    // xterm widens every line before it drops any, which from tall to wide would take hundreds of megabytes.
    if (cols * terminal.rows > AREA_MAX_CELLS) terminal.resize(terminal.cols, rows);
    // It also rewraps all before it drops any, and overflows the stack if one line becomes 100,000 rows.
    while (terminal.cols > NARROWING_MAX * cols)
      terminal.resize(Math.ceil(terminal.cols / NARROWING_MAX), terminal.rows);
    terminal.options.scrollback = scrollbackFor(Math.max(cols, terminal.cols));
    terminal.resize(cols, rows);
    terminal.options.scrollback = scrollbackFor(cols);
    // The character before the cursor may no longer be the last one printed.
    this.core._inputHandler._parser.precedingJoinState = 0;
  }
}

/** Unicode 11 widths, with the spare bits of xterm's character properties counting the marks on one cell. */
function boundedUnicode(): IUnicodeVersionProvider {
  let base!: IUnicodeVersionProvider;
  const addon: ITerminalAddon = new unicode11.Unicode11Addon();
  const register = (provider: IUnicodeVersionProvider): void => {
    base = provider;
  };
  addon.activate({ unicode: { register } } as Terminal);
  const JOINS = 1;
  const NARROW = 1 << 1;
  const COUNT_SHIFT = 3;
  return {
    version: base.version,
    wcwidth: (codePoint) => base.wcwidth(codePoint),
    charProperties(codePoint, preceding) {
      if (codePoint < 0x7f) return NARROW;
      const properties = base.charProperties(codePoint, preceding);
      if ((properties & JOINS) === 0) return properties;
      const marks = (preceding >> COUNT_SHIFT) + 1;
      return marks > COMBINING_MARKS_MAX ? 0 : properties | (marks << COUNT_SHIFT);
    },
  };
}

/** xterm keeps a link until its line scrolls away, which a redrawn line never does. Here the oldest are forgotten. */
function boundLinks({ _oscLinkService: service }: Core): void {
  const links = new Map<number, Link>();
  const weigh = (link: Link): number => LINK_OVERHEAD_CHARS + link.uri.length + (link.id?.length ?? 0);
  let chars = 0;
  let oldest = 1;
  let next = 1;
  service.addLineToLink = (): void => {};
  service.getLinkData = (id): Link | undefined => links.get(id);
  service.registerLink = (link): number => {
    if (weigh(link) > LINK_MAX_CHARS) return 0;
    // A copy, because a slice keeps alive the whole string that it was cut from.
    links.set(next, structuredClone(link));
    for (chars += weigh(link); chars > LINKS_MAX_CHARS; links.delete(oldest++)) {
      chars -= weigh(links.get(oldest) as Link);
    }
    return next++;
  };
}

function boundTitles({ _inputHandler: handler }: Core): void {
  for (const method of ["setTitle", "setIconName"] as const) {
    const set = handler[method].bind(handler);
    handler[method] = (text): boolean =>
      set(text.length > TITLE_MAX_CHARS ? structuredClone(text.slice(0, TITLE_MAX_CHARS).toWellFormed()) : text);
  }
}
