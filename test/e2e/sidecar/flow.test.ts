import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, it } from "vitest";
import type { Sandbox } from "../../../src/client/sandbox.ts";
import { KIB, MIB, WINDOW_MAX_BYTES } from "../../../src/protocol/limits.ts";
import { type Stack, startStack } from "../../support/stack.ts";
import { metricsOf, printedBy, sandboxOf, watch } from "./support.ts";

let stack: Stack;
let sandbox: Sandbox;

beforeAll(async () => {
  stack = await startStack();
  sandbox = sandboxOf(stack);
});
afterAll(() => stack[Symbol.asyncDispose]());

const cpuSeconds = async (): Promise<number> => {
  const { user, system } = (await metricsOf(stack.sidecar)).cpuSeconds;
  return user + system;
};

it("refuses input past the queue of a program that does not read, without spinning", async () => {
  const terminal = sandbox.terminal();
  using watched = await watch(terminal, { command: "stty raw -echo; echo deaf; sleep 60" });
  await watched.shows("deaf");
  const refusals: string[] = [];
  for (let sent = 0; sent < 2 * MIB; sent += 128 * KIB) {
    await terminal.input("x".repeat(128 * KIB)).catch((error) => refusals.push(`${error.code}: ${error.message}`));
  }
  expect(refusals).toHaveLength(8);
  expect(refusals[0]).toMatch(/NOT_ACCEPTING_INPUT.*queue.*is full/);

  const before = await cpuSeconds();
  await sleep(2000);
  expect((await cpuSeconds()) - before).toBeLessThan(0.3);
  expect(await printedBy(sandbox, "echo alive")).toBe("alive\r\n");
  await terminal.delete();
  expect((await watched.connection.ended()).state).toBe("exited");
});

it("delivers a paste larger than the PTY whole and in order", async () => {
  const paste = Array.from({ length: 100_000 }, (_, index) => `${index},`).join("");
  const command = `stty raw -echo; echo reading; head -c ${paste.length} | openssl md5`;
  using watched = await watch(sandbox.terminal(), { command });
  await watched.shows("reading");
  watched.connection.write(paste);
  await watched.shows(createHash("md5").update(paste).digest("hex"));
});

it("keeps a flood close to a client that draws 1 MB/s", async () => {
  let received = 0;
  let drawnBytes = 0;
  let busyUntilMs = 0;
  const write = (bytes: Uint8Array, drawn: () => void): void => {
    received += bytes.length;
    busyUntilMs = Math.max(busyUntilMs, performance.now()) + bytes.length / 1000;
    setTimeout(() => {
      drawnBytes += bytes.length;
      drawn();
    }, busyUntilMs - performance.now());
  };
  const connection = await sandbox.terminal().attach({ command: "yes", screen: { write } });
  await expect.poll(() => drawnBytes).toBeGreaterThan(3e6);
  const drawnAtInterrupt = drawnBytes;
  connection.write("\x03");
  expect((await connection.ended()).exit).toMatchObject({ exitSignal: "SIGINT" });
  expect(received - drawnAtInterrupt).toBeLessThan(WINDOW_MAX_BYTES / 4);
});

it("holds a process for a pacer that has stopped, and then lets it run", async () => {
  const terminal = sandbox.terminal();
  const command = "head -c 20000000 /dev/zero | tr '\\0' x; echo; echo finished; cat";
  using stuck = await watch(terminal, { command, screen: { write: () => {} } });
  await expect.poll(() => stuck.text().length).toBeGreaterThanOrEqual(64 * KIB);
  await expect.poll(async () => (await terminal.screen()).lines).toContain("finished");
  expect(stuck.text().length).toBeLessThan(2 * WINDOW_MAX_BYTES);
  await terminal.delete();
});
