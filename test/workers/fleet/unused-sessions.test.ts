import { runDurableObjectAlarm } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { afterEach, describe, expect, it, vi } from "vitest";
import { sessionStub } from "../../../src/durable/env.ts";
import { NEWCOMER_KEPT_MS } from "../../../src/durable/sandbox/newcomers.ts";
import { Rig } from "../session/rig.ts";
import { dump, inObject, newSandbox, ok, outcome, type TestSandbox } from "./support.ts";

afterEach(() => {
  vi.useRealTimers();
});

const ask = (sandbox: TestSandbox, sessionId: string, token = sandbox.apiKey): Promise<string> =>
  outcome(sandbox.call("GET", `/runtime/agents/sessions/${sessionId}/interactive`, { token }));

async function waitOutNewcomers(sandbox: TestSandbox): Promise<void> {
  vi.setSystemTime(Date.now() + NEWCOMER_KEPT_MS + 1);
  expect(await runDurableObjectAlarm(sandbox.stub as unknown as DurableObjectStub)).toBe(true);
}

describe("a session id that was only asked about", () => {
  it("leaves nothing behind, in its own object or in its sandbox", async () => {
    const sandbox = await newSandbox();
    const ids = ["made-up-1", "made-up-2"];
    for (const id of ids) expect(await ask(sandbox, id)).toBe("404 NOT_FOUND");
    expect(await dump(sandbox.stub)).toContain("made-up");
    await sandbox.evict();
    await waitOutNewcomers(sandbox);
    expect(await dump(sandbox.stub)).not.toContain("made-up");
    for (const sessionId of ids) {
      const stub = sessionStub(env, { ...sandbox.address, sessionId });
      expect([await dump(stub), await inObject(stub, (storage) => storage.getAlarm())]).toEqual(["[]", null]);
    }
  });

  it("hears of revocations from before and after, if it is asked about again", async () => {
    const sandbox = await newSandbox();
    const tokens = [await sandbox.mint({ sessionId: "s" }), await sandbox.mint({ sessionId: "s" })];
    await ask(sandbox, "s");
    await waitOutNewcomers(sandbox);
    for (const { tokenId } of tokens) {
      await ok(sandbox.call("POST", "/revocations", { json: { tokenId } }));
      await ask(sandbox, "s");
    }
    // Past the Worker, which would refuse these tokens as expired.
    vi.useRealTimers();
    for (const { token } of tokens) expect(await ask(sandbox, "s", token)).toBe("401 TOKEN_REVOKED");
  });

  it("is kept while it has a socket, and has its events logged when it is used after being erased", async () => {
    const rig = await Rig.create();
    const socket = await rig.socket();
    await waitOutNewcomers(rig.sandbox);
    expect(await dump(rig.stub)).not.toBe("[]");
    socket.send({ type: "renew" });
    await socket.closed;
    await expect.poll(() => rig.sandbox.events("type=refused")).toHaveLength(1);
    // Any push may be the one that finds it unused.
    const erased = async (): Promise<string> => {
      await ok(rig.sandbox.call("POST", "/revocations", { json: { subject: "nobody" } }));
      return dump(rig.stub);
    };
    await expect.poll(erased).toBe("[]");
    vi.setSystemTime(Date.now() + 1);
    await rig.session.start();
    await expect.poll(() => rig.sandbox.events("type=session.start")).toHaveLength(1);
  });
});

it("keeps a session that has held a process, so that a late retry cannot launch it again", async () => {
  const rig = await Rig.started();
  await rig.session.stop();
  rig.sidecar.cut();
  await waitOutNewcomers(rig.sandbox);
  await ok(rig.sandbox.call("POST", "/revocations", { json: { subject: "nobody" } }));
  expect(await rig.session.start()).toMatchObject({ state: "exited" });
  expect(rig.sidecar.count("start")).toBe(1);
});
