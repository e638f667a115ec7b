import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, it, onTestFinished } from "vitest";
import { ChildLauncher } from "../../../src/sidecar/children/launcher.ts";
import { Harnesses } from "../../../src/sidecar/harness/index.ts";
import { Secrets } from "../../../src/sidecar/secrets.ts";
import { TerminalSlot } from "../../../src/sidecar/session/terminal-slot.ts";
import type { Terminal } from "../../../src/sidecar/terminal/terminal.ts";
import { tempDir } from "../../support/temp-dir.ts";

async function startPaced(command: string): Promise<{ slot: TerminalSlot; terminal: Terminal }> {
  const dir = await tempDir();
  const ignore = (): void => {};
  const launcher = await ChildLauncher.open({ workspace: dir.path, stateDir: dir.path, hiddenDirs: [] }, false, ignore);
  onTestFinished(() => launcher.close().then(() => dir[Symbol.asyncDispose]()));
  const harnesses = await Harnesses.load({ stateDir: dir.path, version: "0", launcher });
  const secrets = new Secrets();
  const outlets = { log: ignore, send: ignore, sendBinary: ignore, exited: ignore };
  const record = (): undefined => undefined;
  const slot = new TerminalSlot({ sessionId: "slot", launcher, harnesses, secrets, record, ...outlets });
  const limits = { inputQueueBytes: 4096, killGraceMs: 0, idleTimeoutMs: 0, lifetimeMs: 0 };
  const terms = { incarnationId: randomUUID(), generation: 0, cols: 80, rows: 24, env: {}, secretNames: [], limits };
  await slot.perform({ kind: "start", launch: { kind: "plain", command }, ...terms, pacer: 1 });
  return { slot, terminal: slot.terminal as Terminal };
}

it("keeps a character whole when a slow pacer holds the process in the middle of it", async () => {
  const windowBytes = 65_536;
  const command = `stty -echo; printf %${windowBytes - 1}s; read go; printf 'x\\303'; read go; printf '\\251'; read go`;
  const { slot, terminal } = await startPaced(command);
  const type = (): void => terminal.type({ generation: 0, bytes: Buffer.from("\r") });
  await expect.poll(() => terminal.screen.end).toBe(windowBytes - 1);
  type();
  await expect.poll(() => terminal.screen.end).toBe(windowBytes);
  type();
  // Longer than the screen waits for the rest of a character.
  await sleep(1500);
  slot.handle({ type: "drawn", offset: windowBytes, pacer: 1 });
  await expect.poll(() => Buffer.from(terminal.screen.read(windowBytes - 1)).toString()).toBe("xé");
});
