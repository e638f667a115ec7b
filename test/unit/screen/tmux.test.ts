import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { installed } from "../../support/installed.ts";
import { tempDir } from "../../support/temp-dir.ts";
import { Watched } from "./viewer.ts";

const FLAGS = [
  ..."cursor_x cursor_y cursor_flag alternate_on insert_flag wrap_flag origin_flag".split(" "),
  ..."keypad_flag keypad_cursor_flag mouse_all_flag mouse_sgr_flag".split(" "),
  ..."scroll_region_upper scroll_region_lower pane_tabs".split(" "),
];

/** What another emulator than xterm.js makes of the bytes. */
async function inTmux(...parts: Uint8Array[]): Promise<string[]> {
  await using dir = await tempDir();
  const tmux = (...args: string[]): string =>
    execFileSync("tmux", ["-u", "-f", "/dev/null", "-S", join(dir.path, "socket"), ...args], { encoding: "utf8" });
  writeFileSync(join(dir.path, "bytes"), Buffer.concat([...parts, Buffer.from("\x1b]2;drawn\x07")]));
  tmux("new-session", "-d", "-x", "40", "-y", "8", "-c", dir.path, "stty raw -echo; cat bytes -");
  try {
    await expect.poll(() => tmux("display", "-p", "#{pane_title}").trim()).toBe("drawn");
    const flags = tmux("display", "-p", FLAGS.map((flag) => `${flag}=#{${flag}}`).join(" "));
    const lines = tmux("capture-pane", "-p", "-e", "-J", "-S", "-").split("\n");
    return [flags, ...lines.map((line) => line.trimEnd())];
  } finally {
    tmux("kill-server");
  }
}

const SHELL = `${"\x1b[1;32mok\x1b[m 漢字 e\u0301 \x1b[4:3;38;2;1;2;3mwavy\x1b[m\r\n".repeat(20)}${"long ".repeat(19)}end\r\n$ `;
const FULL_SCREEN = `${SHELL}\x1b[?1049h\x1b[H\x1b[?1h\x1b=\x1b[?1003;1006h\x1b[7mtitle\x1b[m\x1b[2;6r\x1b[?6h\x1b[3;5H\x1b[?25l`;

it.runIf(installed("tmux")).each([
  ["a shell's scrollback", SHELL, "ls"],
  ["a pending wrap", `${SHELL}${"x".repeat(38)}\x1b[31m`, "next"],
  [
    "tab stops, a saved cursor and insert mode",
    `${SHELL}\x1b[3g\x1bH\x1b[2;2H\x1b[35m\x1b7\x1b[m\x1b[H\x1b[4h`,
    "\ta\x1b8b",
  ],
  ["a full-screen program", FULL_SCREEN, "\x1b[44ma\n\n\n\nb"],
  ["the shell behind a full-screen program", FULL_SCREEN, "\x1b[?6l\x1b[r\x1b[?1049lback"],
])("repaints %s in tmux", async (_, before, after) => {
  using watched = new Watched({ cols: 40, rows: 8 }).write(before);
  const continuous = await inTmux(Buffer.from(before + after));
  expect(await inTmux(watched.screen.repaint().bytes, Buffer.from(after))).toEqual(continuous);
});
