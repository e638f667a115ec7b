import * as fc from "fast-check";
import { describe, expect, it } from "vitest";
import type { WaitOptions, WaitResult } from "../../../src/protocol/driving.ts";
import { readPage } from "../../../src/sidecar/driving/pages.ts";
import { plainText } from "../../../src/sidecar/driving/plain-text.ts";
import { waitAfterSend, waitForPage } from "../../../src/sidecar/driving/wait.ts";
import { Redactor } from "../../../src/sidecar/redact/redactor.ts";
import { FakeTerminal } from "./fake-terminal.ts";

const none: string[] = [];
const redactor = new Redactor(() => none);
const { signal } = new AbortController();

const wait = (terminal: FakeTerminal, options: WaitOptions): Promise<WaitResult> =>
  waitAfterSend(
    redactor,
    terminal,
    { ...options, incarnationId: terminal.incarnationId, from: terminal.screen.end },
    signal,
  );

describe("plain text", () => {
  it.each([
    ["\x1b[1;32mok\x1b[m\r\n\x1b]0;title\x07\x1b(B$ ", "ok\n$ "],
    ["ls\r\n\x1b[?2004l\rfile\r\r\n", "ls\nfile\n"],
    ["10%\r50%\r100%\r\n", "10%\n50%\n100%\n"],
    ["teh\b \b\b \bhe 😀\b!", "the !"],
    ["one\x1b[2Ctwo\x1b[5;1Hthree", "one  two\nthree"],
  ])("of %j is %j", (raw, plain) => {
    expect(plainText(Buffer.from(raw))).toBe(plain);
  });
});

describe("pages", () => {
  it("add up to the output, each within its size and in whole characters", async () => {
    const unit = fc.constantFrom("a", "漢", "😀", "\r\n", "\x1b[38;5;100m", `\x1b]0;${"é".repeat(20)}\x1b\\`);
    const output = fc.string({ unit, maxLength: 80, size: "max" });
    const formats = fc.constantFrom("plain" as const, "raw" as const);
    await fc.assert(
      fc.property(output, fc.integer({ min: 16, max: 70 }), formats, (text, maxBytes, format) => {
        const terminal = new FakeTerminal().print(text);
        let all = "";
        for (let page = { cursor: 0, more: true, output: "" }; page.more; all += page.output) {
          page = readPage(redactor, terminal, { cursor: page.cursor, maxBytes, format });
          expect(Buffer.byteLength(page.output)).toBeLessThanOrEqual(maxBytes);
        }
        expect(all).toBe(format === "raw" ? text : plainText(Buffer.from(text)));
      }),
      { numRuns: 500 },
    );
  });

  it("start a redrawn line on a new one, though the return was in the page before", () => {
    const terminal = new FakeTerminal().print("50%\r");
    const read = (cursor: number): string =>
      readPage(redactor, terminal, { cursor, maxBytes: 99, format: "plain" }).output;
    const first = read(0);
    terminal.print("100%\r\n");
    expect(first + read(4)).toBe("50%\n100%\n");
  });

  it("report a gap for a cursor that was evicted, and refuse one past the end", () => {
    const terminal = new FakeTerminal().print("0123456789\r\n".repeat(400_000));
    const page = readPage(redactor, terminal, { cursor: 5, maxBytes: 24, format: "raw" });
    expect(page).toMatchObject({ output: "0123456789\r\n".repeat(2), gap: { from: 5, to: page.cursor - 24 } });
    expect(() => readPage(redactor, terminal, { cursor: 1e9, maxBytes: 24, format: "raw" })).toThrow("past the end");
  });

  it("wait for text, for the exit, or for the time to be up", async () => {
    const terminal = new FakeTerminal();
    const read = (cursor: number, waitMs: number): ReturnType<typeof waitForPage> =>
      waitForPage(redactor, terminal, { cursor, waitMs, maxBytes: 100, format: "plain" }, signal);
    expect(await read(0, 5)).toMatchObject({ output: "", cursor: 0, isRunning: true });
    const first = read(0, 1e6);
    terminal.print("\x1b[m");
    setImmediate(() => terminal.print("hi"));
    expect(await first).toMatchObject({ output: "hi", cursor: 5 });
    const last = read(5, 1e6);
    terminal.end(3);
    expect(await last).toMatchObject({ output: "", isRunning: false, exitCode: 3 });
  });
});

describe("the wait after a send", () => {
  it("ends when the output is quiet", async () => {
    const terminal = new FakeTerminal().print("before");
    const result = wait(terminal, { quietMs: 100 });
    terminal.print("after");
    expect(await result).toMatchObject({ reason: "quiet", output: "after" });
    expect(performance.now() - terminal.lastOutputAtMs).toBeGreaterThanOrEqual(100);
  });

  it("matches only later output, across reads and colours, and is not ended by quiet", async () => {
    const terminal = new FakeTerminal().print("done\r\n");
    const result = wait(terminal, { until: "^done$" });
    terminal.print("\x1b[1mdo");
    setTimeout(() => terminal.print("\x1b[mne\r\n"), 400);
    expect(await result).toMatchObject({ reason: "matched", output: "done\n" });
  });

  it("finds a match deep in a flood, and answers with its first page", async () => {
    const terminal = new FakeTerminal();
    const result = wait(terminal, { until: "needle", maxBytes: 100 });
    terminal.print(`${"hay\r\n".repeat(100_000)}needle${"hay\r\n".repeat(100_000)}`).end();
    expect(await result).toMatchObject({ reason: "matched", output: "hay\n".repeat(20), more: true });
  });

  it.each([{ quietMs: 1 }, { until: "npm$" }])("gives what was held only while output flowed: %j", async (options) => {
    const terminal = new FakeTerminal();
    const result = wait(terminal, options);
    terminal.print("$ npm");
    const page = waitForPage(redactor, terminal, { cursor: 2, waitMs: 1e6, maxBytes: 100, format: "plain" }, signal);
    expect([(await result).output, (await page).output]).toEqual(["$ npm", "npm"]);
  });

  it("ends at the exit", async () => {
    const terminal = new FakeTerminal();
    const result = wait(terminal, { until: "never" });
    terminal.print("bye").end(7);
    expect(await result).toMatchObject({ reason: "exited", output: "bye", exitCode: 7 });
  });

  it("ends at a deadline that output does not extend", async () => {
    const terminal = new FakeTerminal();
    const ticking = setInterval(() => terminal.print("."), 1);
    expect(await wait(terminal, { quietMs: 60_000, deadlineMs: 50 })).toMatchObject({ reason: "deadline" });
    clearInterval(ticking);
  });

  it("gives up on a pattern that would never finish", async () => {
    const terminal = new FakeTerminal();
    const result = wait(terminal, { until: "^(a+)+$" });
    terminal.print(`${"a".repeat(60)}!`);
    expect(await result).toMatchObject({ reason: "slow_pattern" });
  });
});
