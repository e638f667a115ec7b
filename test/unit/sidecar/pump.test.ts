import { afterEach, beforeEach, expect, it, onTestFinished, vi } from "vitest";
import { KIB, OUTPUT_FRAME_MAX_BYTES, PACER_STALL_MS, WINDOW_MAX_BYTES } from "../../../src/protocol/limits.ts";
import { Screen } from "../../../src/sidecar/screen/index.ts";
import { Pump } from "../../../src/sidecar/terminal/pump.ts";

function setUp() {
  const seen = { frames: [] as string[], notices: [] as string[], held: false };
  const screen = new Screen({ cols: 80, rows: 24 }, { reply: () => {}, busy: () => {} });
  const pump = new Pump(screen, {
    output: ({ bytes }) => seen.frames.push(new TextDecoder("utf-8", { fatal: true }).decode(bytes)),
    notice: (type) => seen.notices.push(type),
    hold: (held) => {
      seen.held = held;
    },
  });
  onTestFinished(() => {
    pump.dispose();
    screen.dispose();
  });
  const print = (text: string, times = 1): void => {
    for (let count = 0; count < times; count++) screen.write(Buffer.from(text));
  };
  return { seen, screen, pump, print };
}

const KILOBYTE = `${"x".repeat(KIB - 2)}\r\n`;

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

it("sends nothing while nobody watches, and resumes from an offset", () => {
  const { seen, pump, print } = setUp();
  print("one two");
  vi.advanceTimersByTime(100);
  const { bytes, offset, repaintBytes } = pump.catchUp(1, 4);
  expect([seen.frames, Buffer.from(bytes).toString(), offset, repaintBytes]).toEqual([[], "two", 4, 0]);
});

it("repaints for an offset that is too old, or in the future", () => {
  const { pump, print, screen } = setUp();
  print(KILOBYTE, WINDOW_MAX_BYTES / KIB + 1);
  for (const from of [0, screen.end + 1]) expect(pump.catchUp(1, from).repaintBytes).toBeGreaterThan(0);
});

it("sends each echo at once, however fast the typing", () => {
  const { seen, pump, print } = setUp();
  pump.watch();
  for (const key of "typed fast") {
    pump.expectEcho();
    print(key);
  }
  expect(seen.frames).toEqual([..."typed fast"]);
});

it("gathers bulk into full frames of whole characters", () => {
  const { seen, pump, print } = setUp();
  pump.watch();
  print("─".repeat(1000), 300);
  vi.advanceTimersByTime(10);
  expect(seen.frames.join("")).toBe("─".repeat(300_000));
  expect(seen.frames.length).toBeLessThan(20);
  expect(Math.max(...seen.frames.map((frame) => Buffer.byteLength(frame)))).toBeLessThanOrEqual(OUTPUT_FRAME_MAX_BYTES);
});

it("holds the process a window ahead of the pacer, until it draws", () => {
  const { seen, screen, pump, print } = setUp();
  pump.drawn(0, 7);
  pump.watch();
  while (!seen.held) print(KILOBYTE);
  expect(seen.frames.join("")).toHaveLength(screen.end);
  pump.drawn(screen.end, 7);
  expect(seen.held).toBe(false);
});

it("gives up on a pacer that makes no progress, also one whose link is lost", () => {
  const { seen, pump, print } = setUp();
  pump.drawn(0, 7);
  pump.watch();
  print(KILOBYTE, 200);
  vi.advanceTimersByTime(PACER_STALL_MS - 1);
  pump.drawn(1, 7);
  pump.unwatch(true);
  vi.advanceTimersByTime(PACER_STALL_MS - 1);
  expect(seen).toMatchObject({ held: true, notices: [] });
  vi.advanceTimersByTime(1);
  expect(seen).toMatchObject({ held: false, notices: ["stalled"] });
});

it("skips, and never holds, when unpaced output outruns the link", () => {
  const { seen, pump, print } = setUp();
  pump.watch();
  print(KILOBYTE, (2 * WINDOW_MAX_BYTES) / KIB);
  expect(seen).toMatchObject({ held: false, notices: ["skipped"] });
  expect(seen.frames.join("").length).toBeLessThanOrEqual(WINDOW_MAX_BYTES + OUTPUT_FRAME_MAX_BYTES);
});
