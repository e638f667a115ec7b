import { readdir, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect, it, vi } from "vitest";
import { RecordingSettings, Recordings } from "../../../src/sidecar/recording/recordings.ts";
import { Redactor } from "../../../src/sidecar/redact/redactor.ts";
import { tempDir } from "../../support/temp-dir.ts";
import { FakeTerminal } from "./fake-terminal.ts";

const secrets = ["correct-horse"];
type Event = [number, string, string];

const open = (stateDir: string, settings: Partial<RecordingSettings> = {}): Promise<Recordings> =>
  Recordings.open({ stateDir, redactor: new Redactor(() => secrets), log() {} }, RecordingSettings.parse(settings));

async function play(recordings: Recordings, sessionId = "session"): Promise<{ header: unknown; events: Event[] }> {
  const text = await new Response(await recordings.read(sessionId, undefined)).text();
  const [header, ...events] = text
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
  return { header, events };
}

const outputOf = (events: Event[]): string => events.map(([, kind, data]) => (kind === "o" ? data : "")).join("");

async function record(recordings: Recordings, sessionId: string, output: string): Promise<void> {
  const terminal = new FakeTerminal(sessionId);
  const recorder = recordings.start(terminal, () => {});
  terminal.print(output).end();
  await recorder.done;
}

describe("a recording", () => {
  it("holds output, resizes and markers in order, in a private file that outlasts the sidecar", async () => {
    await using dir = await tempDir();
    const terminal = new FakeTerminal();
    const recorder = (await open(dir.path)).start(terminal, () => {});
    terminal.print('\x1b[1m"漢"\\\t\x01\r\n').screen.resize({ cols: 100, rows: 30 });
    recorder.mark("control: ann");
    terminal.print(Buffer.from("a\xffb", "latin1")).end();
    await recorder.done;
    const { header, events } = await play(await open(dir.path));
    expect(header).toMatchObject({ version: 2, width: 40, height: 5 });
    expect(events.map(([, ...event]) => event)).toEqual([
      ["o", '\x1b[1m"漢"\\\t\x01\r\n'],
      ["r", "100x30"],
      ["m", "control: ann"],
      ["o", "a\ufffdb"],
    ]);
    const [name = ""] = await readdir(join(dir.path, "recordings"));
    expect((await stat(join(dir.path, "recordings", name))).mode & 0o777).toBe(0o600);
  });

  it("redacts a secret that is split across writes to the disk", async () => {
    await using dir = await tempDir();
    const recordings = await open(dir.path);
    const terminal = new FakeTerminal();
    const recorder = recordings.start(terminal, () => {});
    terminal.print("key correct-h");
    expect(outputOf((await play(recordings)).events)).toBe("key ");
    terminal.print("orse, correct").end();
    await recorder.done;
    expect(outputOf((await play(recordings)).events)).toBe("key [REDACTED], correct");
  });

  it("writes what only looked like the start of a secret once output has paused", async () => {
    await using dir = await tempDir();
    const recordings = await open(dir.path);
    const terminal = new FakeTerminal();
    recordings.start(terminal, () => {});
    terminal.print("$ npm");
    await expect.poll(async () => outputOf((await play(recordings)).events)).toBe("$ npm");
    terminal.end();
  });

  it("keeps output that was held back in front of a resize, so that time never runs backwards", async () => {
    await using dir = await tempDir();
    const recordings = await open(dir.path);
    const terminal = new FakeTerminal();
    const recorder = recordings.start(terminal, () => {});
    terminal.print("$ npm").screen.resize({ cols: 100, rows: 30 });
    await recorder.flush();
    terminal.end();
    await recorder.done;
    const { events } = await play(recordings);
    expect(outputOf(events)).toBe("$ npm");
    expect(events.at(-1)?.slice(1)).toEqual(["r", "100x30"]);
  });

  it("holds a flood back until it is saved", async () => {
    await using dir = await tempDir();
    const recordings = await open(dir.path);
    const terminal = new FakeTerminal();
    const recorder = recordings.start(terminal, () => {});
    const piece = 'a "quoted\\" \x1b[1mflöod\x1b[m\r\n'.repeat(2000);
    for (let count = 0; count < 150; count++) {
      terminal.print(piece);
      if (terminal.busy) await expect.poll(() => terminal.busy).toBe(false);
    }
    terminal.end();
    await recorder.done;
    expect(outputOf((await play(recordings)).events) === piece.repeat(150)).toBe(true);
  });

  it("marks a gap when output outruns the disk all the same", async () => {
    await using dir = await tempDir();
    const recordings = await open(dir.path);
    await record(recordings, "session", "flood\r\n".repeat(600_000));
    expect((await play(recordings)).events[0]?.[2]).toMatch(/^gap: \d+ bytes/);
  });

  it.each(["continue", "end"] as const)("is marked as cut at its cap, where sessions %s", async (atCap) => {
    await using dir = await tempDir();
    const recordings = await open(dir.path, { sessionMaxBytes: 2048, atCap });
    const terminal = new FakeTerminal();
    const stop = vi.fn();
    const recorder = recordings.start(terminal, stop);
    for (let line = 0; line < 30; line++) {
      terminal.print("x".repeat(100));
      await recorder.flush();
    }
    const { events } = await play(recordings);
    expect(events.at(-1)?.slice(1)).toEqual(["m", "cut: size limit"]);
    expect(outputOf(events).length).toBeGreaterThan(1000);
    expect(recorder.writtenBytes).toBeLessThanOrEqual(2048);
    expect(stop).toHaveBeenCalledTimes(atCap === "end" ? 1 : 0);
  });

  it("makes room under the total by dropping the oldest finished one", async () => {
    await using dir = await tempDir();
    const recordings = await open(dir.path, { totalMaxBytes: 3000 });
    for (const id of ["first", "second", "../third"]) await record(recordings, id, "x".repeat(1000));
    await expect(play(recordings, "first")).rejects.toMatchObject({ code: "NOT_FOUND" });
    for (const id of ["second", "../third"]) expect(outputOf((await play(recordings, id)).events)).toHaveLength(1000);
    expect(await readdir(join(dir.path, "recordings"))).toHaveLength(2);
  });

  it("that cannot be written throws nothing", async () => {
    await using dir = await tempDir();
    const recordings = await open(dir.path);
    await rm(join(dir.path, "recordings"), { recursive: true });
    await record(recordings, "session", "lost");
    await expect(play(recordings)).rejects.toMatchObject({ code: "NOT_FOUND" });
  });
});
