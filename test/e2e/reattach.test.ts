import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it, vi } from "vitest";
import { type AttachOptions, Baton, type Sandbox, type Terminal } from "../../src/client/index.ts";
import { installed } from "../support/installed.ts";
import { type Stack, startStack } from "../support/stack.ts";
import { Viewer } from "../unit/screen/viewer.ts";

let stack: Stack;
let sandbox: Sandbox;

beforeAll(async () => {
  stack = await startStack();
  sandbox = new Baton({ url: stack.gateway.url, apiKey: stack.gateway.apiKey }).sandbox(stack.sidecar.sandboxId);
  const lines = Array.from({ length: 300 }, (_, n) => `int line_${n} = ${n}; /* 漢字 é ${"wide ".repeat(n % 30)}*/`);
  writeFileSync(join(stack.sidecar.workspace, "sample.c"), `${lines.join("\n")}\n`);
});
afterAll(() => stack[Symbol.asyncDispose]());

/** An emulator on a real socket, which types its answers as a browser's would. */
async function watch(terminal: Terminal, options: AttachOptions = {}) {
  const viewer = new Viewer({ cols: 80, rows: 24 });
  const frames: Buffer[] = [];
  const onOutput = (bytes: Uint8Array): void => {
    frames.push(Buffer.from(bytes));
    viewer.write(bytes);
  };
  const connection = await terminal.attach({ cols: 80, rows: 24, onOutput, ...options });
  viewer.terminal.onData((data) => connection.write(data));
  const text = (): string => viewer.text.join("\n");
  return { viewer, connection, frames, text, [Symbol.dispose]: () => connection.close() };
}

describe.runIf(installed("vim", "less", "top"))("a late viewer of a real program", () => {
  it.each([
    {
      name: "vim",
      command: "vim -u NONE -N -n -i NONE -c 'syntax on' -c 'set number mouse=a' sample.c",
      steps: ["line_0", "\x06\x06:vsplit\r:split\rihalf-typed", "half-typed", "\x1b\x05\x05:q!\r:qa!\r"],
    },
    { name: "less", command: "less -N sample.c", steps: ["line_0", " /line_200\r", "line_201", "kkq"] },
    { name: "top", command: "top -d 600", steps: ["PID", "z", "PID", "q"] },
  ])("$name sees what a continuous one does, before and after it ends", async ({ command, steps }) => {
    const [ready = "", keys = "", shown = "", quit = ""] = steps;
    const terminal = sandbox.terminal();
    const script = `seq 1 3000; LC_ALL=C.UTF-8 ${command}; echo ended; exec cat`;
    using first = await watch(terminal, { command: script });
    await expect.poll(first.text).toContain(ready);
    first.connection.write(keys);
    await expect.poll(first.text).toContain(shown);
    using late = await watch(terminal);
    const same = (): Promise<void> => vi.waitFor(() => expect(late.viewer.state).toEqual(first.viewer.state), 30_000);
    await same();
    late.connection.write(quit);
    await expect.poll(late.text).toContain("ended");
    await same();
    expect(late.text()).toContain("2500\n2501");
    expect(first.viewer.typed + late.viewer.typed).toBe("");
    await terminal.delete();
  });
});

it("never splits a character across frames, nor keeps a broken one for ever", async () => {
  const command = String.raw`read go; printf 'A\342'; sleep .2; printf '\224\200B'; read go; printf '\342'; exec cat`;
  using client = await watch(sandbox.terminal(), { command });
  client.connection.write("\r");
  await expect.poll(client.text).toContain("A─B");
  expect(client.frames.map(String).join("")).not.toContain("\ufffd");
  client.connection.write("\r");
  await expect.poll(client.text).toContain("\ufffd");
});

it("reports a click in the program's encoding after a reattach", async () => {
  const terminal = sandbox.terminal();
  using first = await watch(terminal, { command: String.raw`stty raw -echo; printf '\033[?1003;1006hon'; cat -v` });
  await expect.poll(first.text).toContain("on");
  using late = await watch(terminal);
  await expect.poll(late.text).toContain("on");
  const mouse = late.viewer.core.coreMouseService as unknown as { triggerMouseEvent(event: object): void };
  mouse.triggerMouseEvent({ col: 4, row: 2, x: 0, y: 0, button: 0, action: 1 });
  await expect.poll(late.text).toContain("^[[<0;5;3M");
});

it.each([0, 1, 3])("answers a query once with %i viewers, and a reattach types nothing", async (count) => {
  const terminal = await sandbox.createTerminal();
  using viewers = new DisposableStack();
  for (let n = 0; n < count; n++) viewers.use(await watch(terminal));
  await terminal.send({ text: String.raw`stty raw -echo; printf '\033[5;7H\033[6n'; cat -v`, until: "5;7R" });
  const late = viewers.use(await watch(terminal));
  await expect.poll(late.text).toContain("5;7R");
  late.connection.write("END");
  await expect.poll(late.text).toContain("END");
  expect(late.viewer.text[4]?.trim()).toBe("^[[5;7REND");
});

it("gives a terminal of 4096x4096 fewer rows, and tells the program", async () => {
  const terminal = await sandbox.createTerminal({ cols: 4096, rows: 4096 });
  const { output } = await terminal.send({ text: "seq 100000 >/dev/tty; stty size", until: String.raw`^\d+ \d+$` });
  expect(output).toContain("stty size");
  const screen = await terminal.screen();
  expect(screen.lines).toContain("122 4096");
  expect(screen).toMatchObject({ cols: 4096, rows: 122 });
  await terminal.delete();
});
