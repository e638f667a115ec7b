import * as fc from "fast-check";
import { describe, expect, it } from "vitest";
import { characterBoundary } from "../../../src/protocol/utf8.ts";
import { anyOutput, noise, pieceLengths, plainText, sizes } from "./output-arbitraries.ts";
import { stopClock } from "./stop-clock.ts";
import { Viewer, Watched } from "./viewer.ts";

// The suite's cases are the same on every run. PROPERTY_RUNS asks for that many new ones.
const numRuns = Number(process.env.PROPERTY_RUNS ?? 600);
fc.configureGlobal(process.env.PROPERTY_RUNS ? {} : { seed: 1 });

stopClock();

describe("a late viewer", () => {
  it("equals a continuous one, wherever it joins and however the output is cut", async () => {
    await fc.assert(
      fc.property(sizes, anyOutput(60), fc.nat(), pieceLengths, (size, output, joinAt, lengths) => {
        using watched = new Watched(size);
        const bytes = Buffer.from(output);
        const cut = joinAt % (bytes.length + 1);
        const late = watched.write(bytes.subarray(0, cut), lengths).join();
        expect(late.state).toEqual(watched.viewer.state);
        watched.write(bytes.subarray(cut), lengths);
        expect(late.state).toEqual(watched.viewer.state);
        expect(late.typed + watched.viewer.typed).toBe("");
      }),
      { numRuns },
    );
  });

  it("equals a continuous one after a resize", async () => {
    await fc.assert(
      fc.property(sizes, sizes, anyOutput(40), plainText(6), (size, resized, before, after) => {
        using watched = new Watched(size);
        watched.write(before).resize(resized);
        expect(watched.write(`\r${after.replaceAll("\u0301", "")}`).join().state).toEqual(watched.viewer.state);
      }),
      { numRuns },
    );
  });

  it("equals a continuous one through a resize that comes after it joined", async () => {
    const program = fc.constantFrom("", "\r\n\x1b[?1049h\x1b[Hfull screen");
    await fc.assert(
      fc.property(sizes, sizes, plainText(40), program, (size, resized, shell, opening) => {
        using watched = new Watched(size);
        const late = watched.write(shell + opening).join();
        expect(late.state).toEqual(watched.viewer.state);
        watched.resize(resized).write(opening && "\x1b[?1049l");
        expect(late.state).toEqual(watched.viewer.state);
      }),
      { numRuns },
    );
  });

  it("keeps nothing of what it showed before", async () => {
    await fc.assert(
      fc.property(sizes, anyOutput(40), noise, anyOutput(20), (size, stale, cutOff, output) => {
        using watched = new Watched(size);
        // No sequence empties a title stack.
        const viewer = new Viewer(size).write(stale.replaceAll("\x1b[22t", "")).write(cutOff);
        expect(watched.write(output).join(viewer).state).toEqual(watched.viewer.state);
      }),
      { numRuns },
    );
  });

  it("equals a continuous one when lines of a flood were skipped", async () => {
    const flood = fc
      .tuple(plainText(12), plainText(6), fc.integer({ min: 900, max: 2500 }))
      .map(([once, line, count]) => once + Array.from({ length: count }, (_, n) => `${n}${line}\r\n`).join(""));
    await fc.assert(
      fc.property(sizes, anyOutput(15), flood, anyOutput(4), flood, (size, ...parts) => {
        using watched = new Watched(size);
        expect(watched.write(parts.join("")).join().state).toEqual(watched.viewer.state);
      }),
      { numRuns: Math.ceil(numRuns / 10) },
    );
  });

  it("equals a continuous one each time, as the scrollback fills, moves on and is resized", async () => {
    const lines = fc.tuple(plainText(8), fc.constantFrom(0, 3, 20, 600)).map(([line, n]) => `${line}\r\n`.repeat(n));
    const step = fc.tuple(
      anyOutput(12),
      lines,
      fc.constantFrom("", "", "\x1b[3J", "\x1b[99C\x1b[1J"),
      fc.option(sizes, { freq: 2 }),
    );
    await fc.assert(
      fc.property(sizes, fc.array(step, { minLength: 2, maxLength: 5 }), (size, steps) => {
        using watched = new Watched(size);
        for (const [output, flood, erase, resized] of steps) {
          if (resized) watched.resize(resized);
          const { bytes } = watched.write(`\r${output}${flood}${erase}`.replaceAll("?7l", "?7h")).screen.repaint();
          expect(new Viewer(watched.screen.size).write(bytes).state).toEqual(watched.viewer.state);
        }
      }),
      { numRuns: Math.ceil(numRuns / 4) },
    );
  });

  it("is told apart from a continuous one when it misses a sequence", () => {
    const size = { cols: 10, rows: 3 };
    const fresh = new Viewer(size).state;
    for (const missed of [
      "a",
      "\x1b[1m",
      "\x1b[?1006h",
      "\x1b[2;3r",
      "\x1b(0",
      "\x1b[3g",
      "\x1b[>1u",
      "\x1b[41m\x1b[K\x1b[m",
    ]) {
      expect(new Viewer(size).write(missed).state).not.toEqual(fresh);
    }
  });
});

describe("the viewers' stream", () => {
  it("draws what the program's own bytes would", async () => {
    await fc.assert(
      fc.property(sizes, anyOutput(60), pieceLengths, (size, output, lengths) => {
        // A query that is taken out no longer stands between a character and a mark or a repeat.
        const apart = output.replaceAll(/\p{Cc}\[\d+b|\u0301/gu, "x$&");
        using watched = new Watched(size);
        expect(watched.write(apart, lengths).viewer.state).toEqual(new Viewer(size).write(apart).state);
      }),
      { numRuns },
    );
  });

  it("ends between characters and sequences, and holds no query, whatever the bytes", async () => {
    await fc.assert(
      fc.property(noise, pieceLengths, (bytes, lengths) => {
        using watched = new Watched();
        watched.screen.onOutput(() => expect(watched.viewer.core._inputHandler._parser.currentState).toBe(0));
        watched.write(bytes, lengths).screen.finish();
        for (const frame of watched.frames) expect(characterBoundary(frame)).toBe(frame.length);
        expect(watched.viewer.typed).toBe("");
      }),
      { numRuns: numRuns * 3 },
    );
  });
});
