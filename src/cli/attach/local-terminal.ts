import { spawn, spawnSync } from "node:child_process";
import type { Size } from "../../protocol/fields.ts";
import { DEFAULT_SIZE, DIMENSION_MAX } from "../../protocol/limits.ts";
import { plain } from "../output.ts";

const KITTY_KEYS_OFF = "\x1b[<99u\x1b[=0u";
const SAVE_TITLE = "\x1b[22;0t";

/** Undoes whatever a program may have turned on, and leaves the text and the cursor where they are. */
export const RESTORE = [
  "\x18\x1b[?2026l",
  // Leaving the alternate screen restores a saved cursor even if that screen is not shown, so save it first.
  `${KITTY_KEYS_OFF}\x1b7\x1b[?1049l${KITTY_KEYS_OFF}`,
  "\x1b7\x1b[r\x1b[?6l\x1b8\x1b[4l\x1b[20l\x1b>\x1b(B\x0f\x1b[m\x1b[0 q\x1b[>4m\x1b]8;;\x07",
  ...[1, 5, 9, 45, 1000, 1002, 1003, 1004, 1005, 1006, 1015, 1016, 2004, 2031, 2048].map((mode) => `\x1b[?${mode}l`),
  "\x1b[?7h\x1b[?25h",
  ...[104, 110, 111, 112].map((code) => `\x1b]${code}\x07`),
  "\x1b[23;0t",
].join("");

// Its input closes when this process ends, even by SIGKILL, which no handler of ours would see.
const RESTORE_WHEN_INPUT_CLOSES = `trap '' INT QUIT TERM TTOU; read -r _ || { printf %s "$1"; stty "$2" <&1; }`;

export function localSize(): Size {
  const { columns, rows } = process.stdout;
  return {
    cols: Math.min(columns || DEFAULT_SIZE.cols, DIMENSION_MAX),
    rows: Math.min(rows || DEFAULT_SIZE.rows, DIMENSION_MAX),
  };
}

const stty = (argument: string): string =>
  spawnSync("stty", [argument], { stdio: ["inherit", "pipe", "ignore"], encoding: "utf8" }).stdout?.trim() ?? "";

/** Hands the person's terminal to a remote program until disposal. */
export function borrowTerminal(): Disposable {
  const watchdog = spawn("/bin/sh", ["-c", RESTORE_WHEN_INPUT_CLOSES, "baton-restore", RESTORE, stty("-g")], {
    stdio: ["pipe", "inherit", "ignore"],
    // Outside this process group, a signal to the whole job does not end it first.
    detached: true,
  });
  watchdog.on("error", () => {}).stdin.on("error", () => {});
  watchdog.unref();
  process.stdin.setRawMode(true);
  // Node's raw mode still turns LF into CRLF, which misplaces the cursor of any full-screen program.
  stty("-opost");
  process.stdout.write(SAVE_TITLE);
  return {
    [Symbol.dispose](): void {
      watchdog.stdin.end("\n");
      process.stdout.write(RESTORE);
      process.stdin.setRawMode(false);
    },
  };
}

/** Draws one line over the top of the program's screen. Only a repaint removes it. */
export function drawNotice(text: string): void {
  const line = [...` ${plain(text)} `].slice(0, localSize().cols).join("");
  process.stdout.write(`\x18\x1b7\x1b[?6l\x1b[H\x1b[0;7m\x1b(B${line}\x1b[m\x1b[K\x1b8`);
}

export const setTitle = (text: string): void => void process.stdout.write(`\x1b]2;${plain(text)}\x07`);
