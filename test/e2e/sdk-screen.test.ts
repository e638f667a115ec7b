import { afterAll, beforeAll, expect, it } from "vitest";
import type { Screen } from "../../src/client/index.ts";
import { MIB } from "../../src/protocol/limits.ts";
import { type Stack, startStack } from "../support/stack.ts";
import { sandboxOf, type Viewer, view } from "../support/viewer.ts";

let stack: Stack;
beforeAll(async () => {
  stack = await startStack();
});
afterAll(() => stack[Symbol.asyncDispose]());

const ALL_MODES = String.raw`\033[?1049h\033[?1003h\033[?1006h\033[?2004h\033[?1h`;

function picture({ xterm, lines }: Viewer): object {
  const { type, cursorX, cursorY } = xterm.buffer.active;
  return { lines: lines(), type, cursorX, cursorY, modes: xterm.modes };
}

it("starts a new process with the last one's modes off", async () => {
  const command = `if [ -e ran ]; then echo second; else touch ran; printf '${ALL_MODES}first'; fi; exec cat`;
  using viewer = await view(sandboxOf(stack).terminal(), { command });
  await expect.poll(viewer.text).toBe("first");
  const modesOn = { mouseTrackingMode: "any", bracketedPasteMode: true, applicationCursorKeysMode: true };
  expect(picture(viewer)).toMatchObject({ type: "alternate", modes: modesOn });
  viewer.connection.kill();
  await viewer.reaches("exited");
  viewer.addon.restart();
  await expect.poll(viewer.text).toBe("second");
  const modesOff = { mouseTrackingMode: "none", bracketedPasteMode: false, applicationCursorKeysMode: false };
  expect(picture(viewer)).toMatchObject({ type: "normal", modes: modesOff });
});

it("shows a late viewer what a continuous one sees, after the ring has overflowed", async () => {
  const spinner = String.raw`yes "$(printf '\033[5;1H\033[32mspin')" | tr -d '\n' | head -c ${6 * MIB}`;
  const terminal = sandboxOf(stack).terminal();
  const command = String.raw`printf '${ALL_MODES}header'; ${spinner}; printf '\030\033[9;3Hdone'; exec cat`;
  using continuous = await view(terminal, { command });
  await expect.poll(continuous.text).toContain("done");
  using late = await view(terminal, { observe: true, cols: 30, rows: 10 });
  await expect.poll(() => picture(late)).toEqual(picture(continuous));
  expect([late.lines()[0], continuous.repaints, late.repaints]).toEqual(["header", 0, 1]);
});

it("answers a query once however many real emulators watch, and a reattach types nothing", async () => {
  const terminal = sandboxOf(stack).terminal();
  const command = String.raw`stty -echo; read x; stty raw; printf '\033[5;7H\033[6n'; exec cat -v`;
  using first = await view(terminal, { command });
  using second = await view(terminal);
  using third = await view(terminal);
  first.connection.write("\r");
  await expect.poll(third.text).toContain("^[[5;7R");
  using fourth = await view(terminal);
  await expect.poll(fourth.text).toContain("R");
  for (const [index, viewer] of [first, second, third, fourth].entries()) {
    await viewer.drawn();
    viewer.connection.write(String(index));
    await expect.poll(fourth.text).toMatch(new RegExp(`${index}$`));
  }
  expect(fourth.text().trim()).toBe("^[[5;7R0123");
});

it("keeps drawing after an erase that stock xterm throws on", async () => {
  using viewer = await view(sandboxOf(stack).terminal(), {
    command: String.raw`printf '\033[999;999H\033[1J\033[Hok'; cat`,
  });
  await expect.poll(viewer.text).toBe("ok");
});

it("runs a flood no faster than the screen draws, so that Ctrl-C is soon seen", async () => {
  const BYTES_PER_MS = 1000;
  let received = 0;
  let drawn = 0;
  let mostBehind = 0;
  let tail = "";
  let freeAtMs = 0;
  const undrawn: (() => void)[] = [];
  const screen: Screen = {
    write(bytes, done) {
      received += bytes.length;
      mostBehind = Math.max(mostBehind, received - drawn);
      freeAtMs = Math.max(freeAtMs, performance.now()) + bytes.length / BYTES_PER_MS;
      // Timers of different lengths can fire out of order, so each draws whatever is next.
      undrawn.push(() => {
        drawn += bytes.length;
        tail = (tail + Buffer.from(bytes)).slice(-100);
        done();
      });
      setTimeout(() => undrawn.shift()?.(), freeAtMs - performance.now());
    },
  };
  const command = "trap 'echo interrupted' INT; yes; read x";
  using connection = await sandboxOf(stack).terminal().attach({ command, screen });
  await expect.poll(() => drawn).toBeGreaterThan(3 * MIB);
  connection.write("\x03");
  await expect.poll(() => tail).toContain("interrupted");
  expect(mostBehind).toBeLessThan(MIB);
});

it("gives one viewer every byte while another has stopped drawing, and later gives that one the screen", async () => {
  const terminal = sandboxOf(stack).terminal();
  let bytes = 0;
  const command = `stty -echo -opost; read x; yes 'a line of a build log\r' | head -c ${20 * MIB}; printf '\\r\\nfinished'; exec cat`;
  using typist = await terminal.attach({ command, onOutput: (chunk) => (bytes += chunk.length) });
  using stalled = await view(terminal, { observe: true });
  const { xterm } = stalled;
  const { write } = xterm;
  const waiting: Parameters<typeof write>[] = [];
  xterm.write = (...call) => void waiting.push(call);
  typist.write("\r");
  await expect.poll(() => bytes).toBeGreaterThanOrEqual(20 * MIB + "\r\nfinished".length);
  expect(waiting.reduce((sum, [data]) => sum + data.length, 0)).toBeLessThan(4 * MIB);
  xterm.write = write;
  for (const call of waiting) xterm.write(...call);
  await expect.poll(() => stalled.lines().at(-1)).toBe("finished");
});

it("refuses input past its queue whole, and says so when the terminal's own is full", async () => {
  using viewer = await view(sandboxOf(stack).terminal(), { command: "stty raw -echo; echo deaf; sleep 600" });
  await expect.poll(viewer.text).toContain("deaf");
  expect(viewer.connection.write("x".repeat(2 * MIB))).toBe(false);
  expect(viewer.lost).toMatchObject([{ reason: "queue-full", maybeTyped: false }]);
  for (let count = 0; count < 4; count++) {
    viewer.connection.write("x".repeat(MIB / 2));
    await viewer.connection.flush();
  }
  expect(viewer.refusals).not.toEqual([]);
  viewer.connection.kill();
  await viewer.reaches("exited");
});
