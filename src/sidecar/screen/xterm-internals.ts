import type { Terminal } from "@xterm/headless";

// xterm's public API hides much of its state and parses only on a timer. This file is all that Baton assumes about its
// insides; the property tests fail if an upgrade moves any of it.

export type Extended = { underlineStyle: number; underlineColor: number; urlId: number; _ext: number };
export type Pen = { fg: number; bg: number; extended?: Extended | undefined };
export type Charset = object | undefined;
export type Link = { id?: string | undefined; uri: string };

export type Line = {
  /** Three words for each cell: content, foreground and background. */
  _data: Uint32Array;
  _combined: Record<number, string>;
  _extendedAttrs: Record<number, Extended>;
  length: number;
  isWrapped: boolean;
};

export type Grid = {
  lines: {
    length: number;
    maxLength: number;
    get(index: number): Line | undefined;
    onTrim(listener: (count: number) => void): void;
  };
  /** How many lines are above the visible rows. */
  ybase: number;
  /** Equal to the width while a wrap is pending. */
  x: number;
  y: number;
  scrollTop: number;
  scrollBottom: number;
  tabs: Record<number, boolean | undefined>;
  savedX: number;
  /** Counted from the top of the scrollback. */
  savedY: number;
  savedCurAttrData: Pen;
  savedCharset: Charset;
};

export type ColorRequest = { type: number; index?: number; color?: [number, number, number] };

export type Core = {
  buffers: { normal: Grid; alt: Grid; active: Grid };
  coreService: {
    isCursorHidden: boolean;
    decPrivateModes: { cursorStyle?: "block" | "underline" | "bar"; cursorBlink?: boolean };
  };
  coreMouseService: { activeEncoding: "DEFAULT" | "SGR" | "SGR_PIXELS" };
  _charsetService: { charset: Charset; glevel: number; _charsets: Charset[] };
  _oscLinkService: {
    registerLink(link: Link): number;
    addLineToLink(id: number, y: number): void;
    getLinkData(id: number): Link | undefined;
  };
  _inputHandler: {
    parse(data: string | Uint8Array): void;
    onColor(listener: (requests: ColorRequest[]) => void): void;
    setTitle(title: string): boolean;
    setIconName(name: string): boolean;
    registerCsiHandler(id: { final: string }, handler: (params: { params: Int32Array }) => boolean): void;
    _curAttrData: Pen;
    _windowTitle: string;
    _iconName: string;
    _windowTitleStack: string[];
    _iconNameStack: string[];
    /** State 0 is between sequences. The join state is not 0 while a combining mark would join the last character. */
    _parser: { currentState: number; precedingJoinState: number; reset(): void };
  };
};

export const coreOf = (terminal: Terminal): Core => (terminal as unknown as { _core: Core })._core;

export const CELL_WORDS = 3;
export const CONTENT = { codePoint: 0x1fffff, combined: 0x200000, any: 0x3fffff, widthShift: 22 } as const;
export const COLOR = { all: 0x3ffffff, mode: 0x3000000, p16: 0x1000000, p256: 0x2000000, rgb: 0x3000000 } as const;
export const FG = {
  inverse: 0x4000000,
  bold: 0x8000000,
  underline: 0x10000000,
  blink: 0x20000000,
  invisible: 0x40000000,
  strikethrough: 0x80000000,
} as const;
export const BG = {
  italic: 0x4000000,
  dim: 0x8000000,
  extended: 0x10000000,
  protected: 0x20000000,
  overline: 0x40000000,
} as const;
/** The style that was asked for: the `underlineStyle` getter says "dashed" for every link. */
export const underlineStyleOf = (extended: Extended): number => (extended._ext >> 26) & 7;
export const COLOR_REQUEST = { set: 1, restore: 2 } as const;
/** The indexes after the palette's 256 are the colours of OSC 10, 11 and 12. */
export const PALETTE_SIZE = 256;
