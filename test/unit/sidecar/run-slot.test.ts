import { randomUUID } from "node:crypto";
import { setImmediate } from "node:timers/promises";
import { expect, it, onTestFinished, vi } from "vitest";
import type { RunAction } from "../../../src/protocol/run-link.ts";
import { ChildLauncher } from "../../../src/sidecar/children/launcher.ts";
import { Harnesses } from "../../../src/sidecar/harness/index.ts";
import { Redactor } from "../../../src/sidecar/redact/redactor.ts";
import { Agents } from "../../../src/sidecar/runs/agents.ts";
import { RunSlot } from "../../../src/sidecar/runs/slot.ts";
import { Secrets } from "../../../src/sidecar/secrets.ts";
import { tempDir } from "../../support/temp-dir.ts";

const runOf = (harness: "acp" | "cli-base"): RunAction => ({
  kind: "run",
  incarnationId: randomUUID(),
  text: "true",
  profile: { harness },
  env: {},
  thread: randomUUID(),
  asks: false,
  limits: { killGraceMs: 0, idleTimeoutMs: 0, lifetimeMs: 0 },
});

it("starts a run that was admitted while the one before it was being refused", async () => {
  await using dir = await tempDir();
  const log = (): void => {};
  const launcher = await ChildLauncher.open({ workspace: dir.path, stateDir: dir.path, hiddenDirs: [] }, false, log);
  onTestFinished(() => launcher.close());
  const harnesses = await Harnesses.load({ stateDir: dir.path, version: "0", launcher });
  const secrets = new Secrets();
  const agents = new Agents({ launcher, harnesses, log, secrets, redactor: new Redactor(() => secrets.values) });
  let sent = "";
  const send = (message: string): void => {
    sent += message;
  };
  const slot = new RunSlot({ sessionId: "session", agents, send, changed() {} });

  vi.spyOn(harnesses, "prepareAcp").mockImplementation(async () => {
    await slot.perform(runOf("cli-base"));
    await setImmediate();
    throw new Error("No such agent.");
  });
  await expect(slot.perform(runOf("acp"))).rejects.toThrow("No such agent.");
  await expect.poll(() => sent).toContain('"status":"completed"');
});
