import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { loadPtyLibrary, Pty } from "../../../src/sidecar/children/pty.ts";
import { installed } from "../../support/installed.ts";
import { cleanEnv } from "../../support/program.ts";
import { tempDir } from "../../support/temp-dir.ts";
import { stopClock } from "./stop-clock.ts";
import { type Viewer, Watched } from "./viewer.ts";

stopClock();

const TEXT = `${"漢字かな e\u0301a\u0308 สวัสดี 😀\t".repeat(4)}\n`.repeat(40);

const PROGRAMS = [
  { argv: ["nano", "--softwrap", "text"], ready: "Exit", keys: "\x1b[6~漢\x17", answer: "Search" },
  { argv: ["htop"], ready: "Quit", keys: "/", answer: "Search:" },
  { argv: ["whiptail", "--inputbox", "漢字", "9", "30"], ready: "Cancel", keys: "typed", answer: "typed" },
];

for (const { argv, ready, keys, answer } of PROGRAMS) {
  const name = argv[0] as string;
  it.runIf(installed(name))(`shows ${name} alike to viewers who join at any time, through resizes`, async () => {
    await using dir = await tempDir();
    writeFileSync(join(dir.path, "text"), TEXT);
    using watched = new Watched();
    const late: Viewer[] = [];
    const env = { ...cleanEnv(dir.path), TERM: "xterm-256color" };
    const command = { argv: ["/bin/sh", "-c", 'cat text; exec "$@"', "sh", ...argv], env, cwd: dir.path };
    const pty = new Pty(loadPtyLibrary(), command, watched.screen.size);
    pty.onOutput = (bytes) => {
      const half = bytes.length >> 1;
      watched.write(bytes.subarray(0, half));
      if (bytes.length > 100) late.push(watched.join());
      watched.write(bytes.subarray(half));
    };
    const shows = (text: string): Promise<void> => expect.poll(() => watched.viewer.text.join("\n")).toContain(text);
    try {
      pty.resume();
      await shows(ready);
      pty.write(Buffer.from(keys));
      await shows(answer);
      for (const size of [
        { cols: 53, rows: 15 },
        { cols: 100, rows: 30 },
      ]) {
        const before = watched.resize(size).screen.end;
        pty.resize(size);
        await expect.poll(() => watched.screen.end).toBeGreaterThan(before);
      }
    } finally {
      process.kill(pty.pid, "SIGKILL");
      await pty.exited;
    }
    expect(late.length).toBeGreaterThan(1);
    for (const viewer of late) expect(viewer.state).toEqual(watched.viewer.state);
  });
}
