import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const FAKE_TUI = fileURLToPath(new URL("../fixtures/fake-tui.mjs", import.meta.url));

interface Entry {
  event: "started" | "ready" | "read" | "submit" | "answer";
  text?: string;
  data?: string;
  args?: string[];
}

export interface FakeTui {
  logPath: string;
  /** A shell command that runs it. */
  command: string;
  entries(event: Entry["event"]): Entry[];
  submissions(): string[];
  /** Every byte that it has read. */
  received(): string;
}

/** `flags` are listed in test/fixtures/fake-tui.mjs. */
export function fakeTui(dir: string, ...flags: string[]): FakeTui {
  const logPath = join(dir, `fake-tui-${crypto.randomUUID()}.log`);
  const entries = (event: Entry["event"]): Entry[] =>
    (existsSync(logPath) ? readFileSync(logPath, "utf8").split("\n").slice(0, -1) : [])
      .map((line) => JSON.parse(line) as Entry)
      .filter((entry) => entry.event === event);
  return {
    logPath,
    command: `'${process.execPath}' '${FAKE_TUI}' --log '${logPath}' ${flags.join(" ")}`,
    entries,
    submissions: () => entries("submit").map(({ text }) => text ?? ""),
    received: () =>
      entries("read")
        .map(({ data }) => data)
        .join(""),
  };
}
