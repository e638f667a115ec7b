import { afterEach, describe, expect, it, vi } from "vitest";
import { CATCH_UP_MAX_BYTES, MIB, WINDOW_MAX_BYTES } from "../../../src/protocol/limits.ts";
import { AREA_MAX_CELLS, COMBINING_MARKS_MAX, Emulator } from "../../../src/sidecar/screen/emulator.ts";
import { Screen } from "../../../src/sidecar/screen/index.ts";
import { Viewer, Watched } from "./viewer.ts";

const latin1 = (text: string): Buffer => Buffer.from(text, "latin1");
const unwatched = (cols: number, rows: number): Screen => new Screen({ cols, rows }, { reply() {}, busy() {} });

afterEach(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
});

describe("the stream", () => {
  it("joins a character that arrives in two reads", () => {
    using watched = new Watched().write(latin1("A\xe2")).write(latin1("\x94\x80B"));
    expect(watched.frames.map(String)).toEqual(["A", "─B"]);
  });

  it("passes invalid bytes on, and gives up on a character that never ends", () => {
    vi.useFakeTimers();
    using watched = new Watched().write(latin1("A\xffB\xe2"));
    expect(watched.stream).toEqual(latin1("A\xffB"));
    vi.advanceTimersByTime(1000);
    expect(watched.frames.at(-1)?.toString()).toBe("\ufffd");
  });

  it("waits for the rest of a character for as long as the PTY is paused", () => {
    vi.useFakeTimers();
    using watched = new Watched().write(latin1("A\xe2"));
    watched.screen.notePaused(true);
    vi.advanceTimersByTime(5000);
    watched.screen.notePaused(false);
    expect(watched.write(latin1("\x94\x80\xe2")).stream.toString()).toBe("A─");
    watched.screen.notePaused(true);
    watched.screen.notePaused(false);
    vi.advanceTimersByTime(1000);
    expect(watched.stream.toString()).toBe("A─\ufffd");
  });

  it("keeps at least a window, and reads it back in whole characters", () => {
    using watched = new Watched().write("é漢😀\r\n".repeat(400_000), [65_521]);
    const { screen, stream } = watched;
    expect(screen.start).toBeGreaterThan(0);
    expect(screen.end - screen.start).toBeGreaterThan(WINDOW_MAX_BYTES);
    const from = stream.indexOf("\n", screen.start) + 1;
    let text = "";
    for (let at = from; at < screen.end; at = from + Buffer.byteLength(text)) {
      text += Buffer.from(screen.read(at, 60_001)).toString();
    }
    expect(text === stream.subarray(from).toString()).toBe(true);
    expect(() => screen.read(screen.start - 1)).toThrow("outside the ring");
  });

  it("repaints a header that has left the ring, for a viewer who joins inside a sequence", () => {
    using watched = new Watched().write("\x1b[?1049h\x1b[?1003;1006h\x1b[1;44mHeader\x1b[m");
    watched.write(`\x1b[9;9H${"|/-\\".repeat(20)}`.repeat(45_000)).write("\x1b[3");
    expect(watched.screen.start).toBeGreaterThan(0);
    const late = watched.join();
    watched.write("1mred");
    expect(late.text[0]).toBe("Header");
    expect(late.state).toEqual(watched.viewer.state);
  });

  it("emulates only the end of a flood of coloured lines", () => {
    const parsed = vi.spyOn(Emulator.prototype, "write");
    const screen = unwatched(80, 24);
    const lines = Buffer.from("\x1b[32mCompiling\x1b(B\x1b[m a file\x1b[K\r\n".repeat(1000));
    for (let written = 0; written < 20 * MIB; written += lines.length) screen.write(lines);
    expect(screen.view().lines[0]).toBe("Compiling a file");
    expect(parsed.mock.calls.reduce((sum, [data]) => sum + data.length, 0)).toBeLessThan(MIB / 2);
    screen.dispose();
  });
});

describe("costly output", () => {
  it("drops a string that is too long, and goes on after it", () => {
    using watched = new Watched().write(`a\x1b]0;${"x".repeat(5 * MIB)}\x07b\x1b[${"1;".repeat(5000)}mc`);
    expect(watched.stream.toString()).toBe("abc");
  });

  it("keeps a large clipboard write whole", () => {
    const copy = `\x1b]52;c;${"QUJD".repeat(200_000)}\x07`;
    using watched = new Watched().write(copy);
    expect(watched.stream.toString() === copy).toBe(true);
  });

  it("caps repeat counts, for viewers too", () => {
    using watched = new Watched().write("x\x1b[2147483647b\x1b[999999999S");
    expect(watched.stream.toString()).toBe("x\x1b[4096b\x1b[4096S");
  });

  it("caps the marks on a cell, the title and the links", () => {
    const emulator = new Emulator({ cols: 80, rows: 24 });
    emulator.write(`e${"\u0301".repeat(100)}\x1b]2;${"t".repeat(100_000)}\x07`);
    emulator.write(`\x1b]8;;http://${"h".repeat(1000)}\x07`.repeat(2000));
    expect(emulator.terminal.buffer.active.getLine(0)?.getCell(0)?.getChars()).toHaveLength(1 + COMBINING_MARKS_MAX);
    expect(emulator.core._inputHandler._windowTitle).toHaveLength(1024);
    expect(emulator.core._oscLinkService.getLinkData(1)).toBeUndefined();
    expect(emulator.core._oscLinkService.getLinkData(2000)).toBeDefined();
  });

  it("survives an erase up to the last cell", () => {
    using watched = new Watched().write("gone\x1b[24;80H\x1b[1J\x1b[Hkept");
    expect(watched.screen.view().lines[0]).toBe("kept");
  });

  it("asks for a pause instead of keeping the thread, and catches up", async () => {
    using watched = new Watched({ cols: 200, rows: 50 });
    while (!watched.busy) watched.write(`${"\x1b[2J\x1b[Hscreen".padEnd(256)}`.repeat(256), [65_536]);
    await expect.poll(() => watched.busy).toBe(false);
    expect(watched.join().state).toEqual(watched.viewer.state);
  });

  it("caps the area, through any resize", () => {
    vi.useFakeTimers({ toFake: ["performance"] });
    const screen = unwatched(4096, 4096);
    expect(screen.size).toEqual({ cols: 4096, rows: Math.floor(AREA_MAX_CELLS / 4096) });
    expect(screen.resize({ cols: 100, rows: 4096 })).toEqual({ cols: 100, rows: 4096 });
    screen.write(Buffer.from("tall\r\n".repeat(6000)));
    screen.resize({ cols: 4096, rows: 4096 });
    expect(screen.view().lines).toHaveLength(122);
    expect(screen.resize({ cols: 1, rows: 1 })).toEqual({ cols: 1, rows: 1 });
    screen.write(Buffer.from("\r\n漢"));
    expect(new Viewer(screen.size).write(screen.repaint().bytes).text.at(-1)).toBe("漢");
    screen.dispose();
  });

  it("gives up the oldest scrollback to fit a catch-up", async () => {
    const screen = unwatched(400, 10);
    const colourful = Array.from({ length: 390 }, (_, x) => `\x1b[38;2;${x % 256};200;200mx`).join("");
    for (let line = 0; line < 1000; line++) screen.write(Buffer.from(`\r\n${line} ${colourful}`));
    await expect.poll(() => screen.view().offset).toBe(screen.end);
    const { bytes } = screen.repaint();
    expect(bytes.length).toBeLessThanOrEqual(CATCH_UP_MAX_BYTES);
    const numbers = new Viewer(screen.size).write(bytes).text.map((line) => Number.parseInt(line, 10));
    expect(numbers.length).toBeGreaterThan(400);
    expect(numbers).toEqual(numbers.map((_, index) => 1000 - numbers.length + index));
    screen.dispose();
  });
});

it("tells dim text from typed text", () => {
  using watched = new Watched().write("> \x1b[2;38;5;8mTry something");
  expect(watched.screen.spans(0).slice(0, 2)).toMatchObject([
    { text: "> ", x: 0, dim: false },
    { text: "Try something", x: 2, dim: true },
  ]);
});
