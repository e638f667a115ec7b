import { expect, it } from "vitest";
import { loadPtyLibrary, Pty } from "../../../src/sidecar/children/pty.ts";
import type { DrivenTerminal } from "../../../src/sidecar/harness/contracts.ts";
import { TerminalDriver } from "../../../src/sidecar/harness/drive/driver.ts";
import { isReading } from "../../../src/sidecar/harness/drive/tty.ts";
import { Screen } from "../../../src/sidecar/screen/index.ts";

const SIZE = { cols: 80, rows: 24 };
const ASKS = { argv: ["/bin/sh", "-c", "printf 'Update now? [Y/n] '; read answer"], env: {}, cwd: "/" };

it.runIf(process.platform === "linux").each([
  ["has not been read yet", false, "A question is on screen"],
  ["is held back for a slow viewer", true, "not ready for a prompt"],
])("a prompt never answers a question that %s", async (_, held, reason) => {
  const pty = new Pty(loadPtyLibrary(), ASKS, SIZE);
  const screen = new Screen(SIZE, { reply: () => {}, busy: () => {} });
  const terminal: DrivenTerminal = {
    pid: pty.pid,
    ttyPath: pty.ttyPath,
    foregroundName: () => pty.foregroundName(),
    catchUp: () => pty.catchUp(),
    screen,
    turn: () => Promise.resolve(),
  };
  const driver = new TerminalDriver(
    terminal,
    { rules: undefined, typedPrompt: undefined, promptInArgs: false },
    () => {},
  );
  pty.onOutput = (bytes) => {
    screen.write(bytes);
    driver.sawOutput(bytes);
  };
  if (!held) pty.resume();
  // Without a turn of the event loop, the question stays in the kernel.
  const untilMs = performance.now() + 30_000;
  while (!isReading({ id: "", pid: pty.pid, isShell: false }, pty.ttyPath) && performance.now() < untilMs);

  const written: string[] = [];
  const turn = { signal: new AbortController().signal, write: async (data: string) => void written.push(data) };
  const outcome = await driver.prompt("yes", 100, turn).catch((error: unknown) => error);
  driver.dispose();
  process.kill(pty.pid, "SIGKILL");
  await pty.exited;
  expect(written).toEqual([]);
  expect(outcome).toMatchObject({ code: "NOT_ACCEPTING_INPUT", message: expect.stringContaining(reason) });
});
