import { describe, expect, it, vi } from "vitest";
import { mendXterm } from "../../../src/protocol/xterm-mend.ts";
import { stopClock } from "./stop-clock.ts";
import { Viewer, Watched } from "./viewer.ts";

stopClock();

describe("a resize", () => {
  it.each([30, 45])("to %i columns leaves the prompt alone when the scrollback is full", (cols) => {
    using watched = new Watched({ cols: 120, rows: 25 }).write(`${`${"x".repeat(100)}\r\n`.repeat(1100)}$ ls`);
    watched.resize({ cols, rows: 25 });
    expect(watched.join().text.at(-1)).toBe("$ ls");
    expect(watched.viewer.text.at(-1)).toBe("$ ls");
  });

  it("keeps each combining mark on its character", () => {
    const words = "नमस्ते สวัสดี e\u0301a\u0308o\u0302 ❤️ ".repeat(12).trim();
    using watched = new Watched({ cols: 80, rows: 24 }).write(`${words}\r\n`);
    for (const cols of [61, 100, 45, 80]) {
      watched.resize({ cols, rows: 24 });
      expect(watched.join().text.join("")).toBe(words);
      expect(watched.viewer.text.join("")).toBe(words);
    }
  });

  it("survives one line that becomes a quarter of a million rows", () => {
    using watched = new Watched({ cols: 500, rows: 50 });
    const { screen } = watched.write(`${"x".repeat(500_000)}\r\n$`);
    vi.spyOn(watched.viewer.terminal, "resize").mockReturnValue();
    screen.resize({ cols: 2, rows: 50 });
    expect(screen.view().lines.slice(-2)).toEqual(["xx", "$"]);
  });

  it("drops what it cuts off the alternate screen", () => {
    using watched = new Watched({ cols: 10, rows: 3 }).write("\x1b[?1049h0123456789");
    const late = watched.resize({ cols: 5, rows: 3 }).join();
    watched.write("\r\x1b[2P");
    expect(watched.screen.view().lines[0]).toBe("234");
    expect(late.state).toEqual(watched.viewer.state);
  });

  it("happens at its place in the output, however far behind the emulator is", async () => {
    using watched = new Watched({ cols: 40, rows: 5 });
    let nowMs = 0;
    const slow = vi.spyOn(performance, "now").mockImplementation(() => (nowMs += 1000));
    watched.write(`${"frame ".repeat(6)}\r\n\x1b[A`.repeat(500)).resize({ cols: 20, rows: 5 });
    slow.mockRestore();
    expect(watched.join().state).toEqual(watched.viewer.state);
  });

  it("happens early for a reader who cannot wait for the emulator", () => {
    using watched = new Watched({ cols: 40, rows: 5 });
    let nowMs = 0;
    vi.spyOn(performance, "now").mockImplementation(() => (nowMs += 1000));
    const { screen } = watched.write("\x1b[Hframe".repeat(5000)).resize({ cols: 20, rows: 9 });
    const { bytes, offset } = screen.repaint();
    expect(offset).toBeLessThan(screen.end);
    expect(new Viewer(screen.size).write(bytes).state).toEqual(watched.viewer.state);
  });
});

describe("the saved cursor, whether or not a viewer's scrollback is full,", () => {
  const history = `${"a line that is rewrapped\r\n".repeat(1100)}\x1b[2J\x1b[3;1H$ `;

  it.each([
    ["stays on its row as text scrolls", `\x1b7${"\r\n".repeat(20)}`, 30, "\x1b8"],
    ["stays on its row when the scrollback is erased", "\x1b7\x1b[3J", 30, "\x1b8"],
    ["returns to the prompt after a full-screen program was resized", "\x1b[?1049h", 20, "\x1b[?1049l"],
  ])("%s", (_, save, cols, restore) => {
    using watched = new Watched({ cols: 30, rows: 10 });
    const roomy = watched.join(new Viewer(watched.screen.size, 10_000));
    watched.write(history + save).resize({ cols, rows: 10 });
    expect(watched.write(restore).screen.view().cursor).toMatchObject({ x: 2, y: 2 });
    expect(roomy.core.buffers.active).toMatchObject({ x: 2, y: 2 });
  });
});

it("mends a terminal once, however many add-ons are loaded into it in turn", () => {
  const viewer = new Viewer({ cols: 30, rows: 10 });
  mendXterm(viewer.terminal);
  viewer.write(Buffer.from(`${"line\r\n".repeat(50)}\x1b[3;3H\x1b7\x1b[3J\x1b[H\x1b8`));
  expect(viewer.core.buffers.active).toMatchObject({ x: 2, y: 2 });
});
