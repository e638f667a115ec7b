import unicode11 from "@xterm/addon-unicode11";
import xterm from "@xterm/headless";
import { expect, onTestFailed } from "vitest";
import type { Session } from "../../../src/client/index.ts";

/** An agent can take this long to start on a busy machine. */
export const PATIENTLY = { timeout: 90_000 };

export interface Watcher extends AsyncDisposable {
  text(): string;
  shows(text: string): Promise<void>;
}

/** An observer with a terminal emulator of its own. A test that fails prints its screen. */
export async function watch(session: Session): Promise<Watcher> {
  const { cols, rows } = await session.terminal.info();
  const screen = new xterm.Terminal({ cols, rows, allowProposedApi: true });
  screen.loadAddon(new unicode11.Unicode11Addon());
  screen.unicode.activeVersion = "11";
  const connection = await session.attach({ observe: true, screen });
  const text = (): string => {
    const { active } = screen.buffer;
    const row = (y: number): string | undefined =>
      active
        .getLine(active.baseY + y)
        ?.translateToString()
        .trimEnd();
    return Array.from({ length: rows }, (_, y) => row(y)).join("\n");
  };
  onTestFailed(() => console.error(text()));
  return {
    text,
    shows: (words) => expect.poll(text, PATIENTLY).toContain(words),
    [Symbol.asyncDispose]: async () => connection.close(),
  };
}
