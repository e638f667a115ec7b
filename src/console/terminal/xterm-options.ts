import type { ITerminalOptions } from "@xterm/xterm";

/** Dark under either colour scheme, since the sidecar tells every program that the background is dark. */
export const XTERM_OPTIONS: ITerminalOptions = {
  fontFamily: 'ui-monospace, "SF Mono", Menlo, "Cascadia Mono", "DejaVu Sans Mono", Consolas, monospace',
  fontSize: 14,
  // At 1 some fonts lose their underscores, which fall just below the row.
  lineHeight: 1.1,
  scrollback: 10_000,
  theme: {
    background: "#111318",
    foreground: "#dfe2e8",
    cursor: "#e8913a",
    selectionBackground: "#3a4458",
    black: "#22262e",
    red: "#f0706f",
    green: "#7fc98a",
    yellow: "#e3bd67",
    blue: "#74a8f5",
    magenta: "#c893e6",
    cyan: "#62c3cf",
    white: "#c4c9d3",
    brightBlack: "#737b8a",
    brightRed: "#ff9391",
    brightGreen: "#9fe0a8",
    brightYellow: "#f5d68c",
    brightBlue: "#9cc2ff",
    brightMagenta: "#dcb2f2",
    brightCyan: "#8adce6",
    brightWhite: "#f7f8fa",
  },
};
