import { describe, expect, it, onTestFinished, vi } from "vitest";
import type { StartAction } from "../../../src/protocol/session-link.ts";
import type { TerminalChild } from "../../../src/sidecar/children/launcher.ts";
import type { ExitCause } from "../../../src/sidecar/contracts.ts";
import { Terminal } from "../../../src/sidecar/terminal/terminal.ts";

// The gateway refuses all of this first. Only an object that was replaced, and still runs, would send it.

const STALE = { code: "STALE_STATE" };
const START: StartAction = {
  kind: "start",
  incarnationId: crypto.randomUUID(),
  generation: 1,
  launch: { kind: "plain" },
  cols: 80,
  rows: 24,
  env: {},
  secretNames: [],
  limits: { inputQueueBytes: 4096, killGraceMs: 0, idleTimeoutMs: 0, lifetimeMs: 0 },
};

function started(): { terminal: Terminal; received: string[]; type(generation: number, text: string): void } {
  const received: string[] = [];
  const exit = Promise.withResolvers<ExitCause>();
  const write = (bytes: Uint8Array): number => {
    received.push(Buffer.from(bytes).toString());
    return bytes.length;
  };
  const pty = { write, resize: vi.fn(), pause: vi.fn(), resume: vi.fn() };
  const child = { pty, exited: exit.promise, stop: async () => exit.resolve({ exitCode: 0 }) };
  const host = { sessionId: "fenced", log: vi.fn(), send: vi.fn(), output: vi.fn() };
  const terminal = new Terminal(host, START, () => child as unknown as TerminalChild);
  onTestFinished(() => terminal.dispose());
  return { terminal, received, type: (generation, text) => terminal.type({ generation, bytes: Buffer.from(text) }) };
}

describe.each(["its fence", "its first input"])("a terminal that learns of a newer claim by %s", (news) => {
  function superseded(): ReturnType<typeof started> {
    const rig = started();
    if (news === "its fence") rig.terminal.fence({ generation: 2, open: true });
    else rig.type(2, "");
    return rig;
  }

  it("refuses input under the older one", async () => {
    const { terminal, received, type } = superseded();
    expect(() => type(1, "old")).toThrow(expect.objectContaining(STALE));
    await expect(terminal.turn({ generation: 1 }, (turn) => turn.write("old"))).rejects.toMatchObject(STALE);
    type(2, "new");
    expect(received).toEqual(["new"]);
  });

  it("ignores a resize under the older one", () => {
    const { terminal } = superseded();
    terminal.resize(2, { cols: 100, rows: 30 });
    terminal.resize(1, { cols: 40, rows: 10 });
    expect(terminal.screen.size).toEqual({ cols: 100, rows: 30 });
  });

  it("refuses a stop under the older one", async () => {
    const { terminal } = superseded();
    await expect(terminal.stop(1)).rejects.toMatchObject(STALE);
    expect(await terminal.stop(2)).toBe(true);
  });
});

it("takes a stop from a claim that was released, but no more keys", async () => {
  const { terminal, type } = started();
  terminal.fence({ generation: 1, open: false });
  expect(() => type(1, "late")).toThrow(expect.objectContaining(STALE));
  expect(await terminal.stop(1)).toBe(true);
});
