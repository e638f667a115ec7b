import { readdirSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import type { Sandbox } from "../../../src/client/sandbox.ts";
import { descendantsOf } from "../../support/processes.ts";
import { type Stack, startStack } from "../../support/stack.ts";
import { metricsOf, printedBy, sandboxOf, uniqueSleep, watch } from "./support.ts";

const LINUX = process.platform === "linux";
let stack: Stack;
let sandbox: Sandbox;

beforeAll(async () => {
  stack = await startStack({ settings: { BATON_KILL_GRACE_MS: "50" } });
  sandbox = sandboxOf(stack);
});
afterAll(() => stack[Symbol.asyncDispose]());

async function inBatches(count: number, work: (index: number) => Promise<void>): Promise<void> {
  for (let first = 0; first < count; first += 10) {
    await Promise.all(Array.from({ length: 10 }, (_, index) => work(first + index)));
  }
}

describe("a child", () => {
  it("finds no credential in its environment", async () => {
    const printed = await printedBy(sandbox, "env", { env: { GREETING: "héllo wörld" } });
    expect(printed).toContain("GREETING=héllo wörld");
    expect(printed).toContain("TERM=xterm-256color");
    expect(printed).not.toContain("BATON_");
  });

  it.runIf(LINUX)("finds no credential in the sidecar's own environment", async () => {
    const { stdout } = await sandbox.processes.exec(`cat /proc/${stack.sidecar.pid}/environ`);
    expect(stdout).toContain("HOME=");
    expect(stdout).not.toContain("BATON_SIDECAR_TOKEN");
  });

  it.runIf(LINUX)("inherits no other terminal", async () => {
    using _other = await watch(sandbox.terminal(), { command: "cat" });
    expect(await printedBy(sandbox, "ls -m /proc/self/fd")).toBe("0, 1, 2, 3\r\n");
    const { stdout } = await sandbox.processes.exec("ls -l /proc/self/fd");
    expect(stdout).toContain("stdout.pipe");
    expect(stdout).not.toMatch(/ptmx|pts/);
  });

  it("is refused a folder or a shell that does not exist, by name", async () => {
    await expect(sandbox.createTerminal({ cwd: "nowhere" })).rejects.toThrow(/nowhere is not a folder/);
    await expect(sandbox.createTerminal({ shell: "no-such-shell" })).rejects.toThrow(/no-such-shell was not found/);
  });

  it("reports the signal that ended it", async () => {
    using watched = await watch(sandbox.terminal(), { command: "kill -USR1 $$" });
    expect((await watched.connection.ended()).exit).toMatchObject({ exitSignal: "SIGUSR1" });
  });
});

describe("an exit", () => {
  it("follows every byte, 200 times, also with the PTY paused", async () => {
    await inBatches(200, async (index) => {
      // A client that draws nothing pauses the PTY one window in, with the rest of this still in the kernel.
      const paused = index % 4 === 0;
      const bytes = paused ? 70_000 : 20_480;
      const screen = { write: (_: Uint8Array, drawn: () => void) => paused || drawn() };
      const command = `head -c ${bytes} /dev/zero | tr '\\0' x; exit 7`;
      using watched = await watch(sandbox.terminal(), { command, screen });
      const { exit } = await watched.connection.ended();
      expect([watched.text().length, exit?.exitCode]).toEqual([bytes, 7]);
    });
  });

  it("is not held up by a job that keeps the terminal open", async () => {
    const sleep = uniqueSleep();
    expect(await printedBy(sandbox, `trap '' HUP; ${sleep.command} & echo done`)).toBe("done\r\n");
    await expect.poll(sleep.running).toHaveLength(1);
    for (const { pid } of sleep.running()) process.kill(pid, "SIGKILL");
  });
});

describe("a stop", () => {
  it.runIf(LINUX)("leaves no survivor, zombie or descriptor, 100 times", async () => {
    await using own = await startStack({ settings: { BATON_KILL_GRACE_MS: "50" } });
    const descriptors = (): string[] => readdirSync(`/proc/${own.sidecar.pid}/fd`);
    const before = descriptors().length;
    const sleep = uniqueSleep();
    const initialPrompt = [
      `(trap '' HUP TERM; ${sleep.command}) &`,
      `(setsid ${sleep.command} &);`,
      `(trap '' HUP TERM; env -i ${sleep.command} &);`,
      "echo started-$((6 * 7))",
    ].join(" ");
    const lanes = Array.from({ length: 5 }, async (_, lane) => {
      for (let round = 0; round < 20; round++) {
        const session = await sandboxOf(own).start({ harness: "cli-base", sessionId: `lane-${lane}`, initialPrompt });
        using watched = await watch(session);
        await watched.shows("started-42");
        const operationId = `stop-${round}`;
        expect(await session.stop({ operationId })).toMatchObject({ status: "accepted", effect: "stopped" });
        expect(await session.stop({ operationId })).toMatchObject({ status: "replayed", effect: "stopped" });
      }
    });
    await Promise.all(lanes);
    expect(sleep.running()).toEqual([]);
    expect(descendantsOf(own.sidecar.pid)).toEqual([]);
    // Each session keeps its link for a while, and the first terminal gives libuv a spare descriptor.
    expect(descriptors().length).toBeLessThanOrEqual(before + lanes.length + 1);
  });
});

describe("a resize", () => {
  it("does no harm while the process exits", async () => {
    await inBatches(20, async () => {
      using watched = await watch(sandbox.terminal(), { command: "read line" });
      let step = 0;
      const resizing = setInterval(() => watched.connection.resize({ cols: 20 + (step++ % 50), rows: 10 }), 1);
      await expect.poll(() => step).toBeGreaterThan(10);
      watched.connection.write("\r");
      const { exit } = await watched.connection.ended().finally(() => clearInterval(resizing));
      expect(exit?.exitCode).toBe(0);
    });
  });

  it("to 0, -1 or 1e9 is refused", async () => {
    const terminal = await sandbox.createTerminal({ cols: 90, rows: 30 });
    for (const cols of [0, -1, 1e9]) {
      await expect(terminal.resize({ cols, rows: 24 })).rejects.toMatchObject({ code: "VALIDATION_ERROR" });
    }
    expect((await terminal.send({ text: "stty size", submit: true, until: "\\d+ \\d+" })).output).toContain("30 90");
  });

  it("to 4096x4096 is cut to a size that is reported, in bounded memory", async () => {
    const before = (await metricsOf(stack.sidecar)).memoryBytes.rss;
    using watched = await watch(sandbox.terminal(), { command: "read line; seq 100000; stty size; cat" });
    watched.connection.resize({ cols: 4096, rows: 4096 });
    const { size } = await watched.connection.until((status) => status.size?.cols === 4096);
    watched.connection.write("\r");
    await watched.shows(`${size?.rows} 4096`);
    // A cell takes 12 bytes, so the screen that was asked for would take 200 MB.
    expect((await metricsOf(stack.sidecar)).memoryBytes.rss - before).toBeLessThan(80e6);
  });
});
