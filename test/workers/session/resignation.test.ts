import { runDurableObjectAlarm, runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { afterEach, describe, expect, it, vi } from "vitest";
import { sessionStub } from "../../../src/durable/env.ts";
import { Sandbox } from "../../../src/durable/sandbox/sandbox.ts";
import { Session } from "../../../src/durable/session/session.ts";
import { upgradeHeaders } from "../../../src/protocol/objects.ts";
import { unwrap } from "../../../src/protocol/result.ts";
import { runBody } from "../../support/run-wire.ts";
import { dump, inObject, newSandbox, ok, outcome, Peer } from "../fleet/support.ts";
import { Rig } from "./rig.ts";

const SESSION = "batch";

afterEach(() => {
  vi.restoreAllMocks();
});

/** Lets the next call of a method do its work, and then holds back its answer. */
function delayAnswer<Target extends object>(prototype: Target, name: keyof Target & string): { held: boolean } {
  const methods = prototype as Record<string, (...args: unknown[]) => Promise<unknown>>;
  const real = methods[name] as (typeof methods)[string];
  const gate = { held: false };
  vi.spyOn(methods, name).mockImplementationOnce(async function (this: Target, ...args) {
    const answer = await real.apply(this, args);
    // A promise cannot be resolved from another object's request.
    for (gate.held = true; gate.held; ) await scheduler.wait(1);
    return answer;
  });
  return gate;
}

/** A session whose run has ended and whose link is gone, so that the next push finds it unused. */
async function unused() {
  const rig = await Rig.create(false, SESSION);
  const { sandbox, sidecar } = rig;
  await outcome(
    rig.call("POST", "/agents/run/stream", runBody(SESSION, "work", "acp", { executionId: "e", detach: true })),
  );
  const incarnationId = sidecar.actions[0]?.incarnationId as string;
  sidecar.send({ type: "run-reports", incarnationId, batch: 1, reports: [{ type: "end", status: "completed" }] });
  await expect.poll(() => sidecar.last("run-stored")).toBeDefined();
  sidecar.cut();
  await expect.poll(() => runInDurableObject(rig.stub, (_, ctx) => ctx.getWebSockets().length)).toBe(0);

  const owner = { access: "api-key", accountId: sandbox.address.accountId, keyId: "key" } as const;
  const order = { access: "session-runtime", sessionId: SESSION, subject: "ana", ttlMs: 60_000 } as const;
  const { issued: caller } = unwrap(await sandbox.stub.issue(owner, order));
  const address = { ...sandbox.address, sessionId: SESSION };
  const headers = upgradeHeaders({ kind: "feed", address, caller, query: { executionId: "e", since: 0 } });
  return {
    follow: () => Peer.of(rig.stub.fetch("http://feed/", { headers })),
    revoke: (subject: string) => ok(sandbox.call("POST", "/revocations", { json: { subject } })),
    isOpen: () => runInDurableObject(rig.stub, (_, ctx) => ctx.getWebSockets().some((each) => each.readyState === 1)),
  };
}

describe("a run's feed is ended by a revocation", () => {
  it("if it registered while the session's resignation was on its way", async () => {
    const { follow, revoke, isOpen } = await unused();
    const resignation = delayAnswer(Session.prototype, "applyPolicy");
    const pushed = revoke("nobody");
    await expect.poll(() => resignation.held).toBe(true);
    await follow();
    resignation.held = false;
    await pushed;
    expect(await isOpen()).toBe(true);
    await revoke("ana");
    expect(await isOpen()).toBe(false);
  });

  it("if a push came while its registration was on its way", async () => {
    const { follow, revoke, isOpen } = await unused();
    await revoke("nobody");
    const registration = delayAnswer(Sandbox.prototype, "register");
    const followed = follow();
    await expect.poll(() => registration.held).toBe(true);
    await revoke("nobody");
    registration.held = false;
    await followed;
    expect(await isOpen()).toBe(true);
    await revoke("ana");
    expect(await isOpen()).toBe(false);
  });
});

it("leaves nothing of a push from before a deletion that came after it, during a request", async () => {
  const sandbox = await newSandbox();
  await ok(sandbox.call("DELETE", ""));
  const address = { ...sandbox.address, sessionId: SESSION };
  const session = sessionStub(env, address);
  const registration = delayAnswer(Sandbox.prototype, "register");
  const asked = outcome(sandbox.call("GET", `/runtime/agents/sessions/${SESSION}`));
  await expect.poll(() => registration.held).toBe(true);
  unwrap(await session.applyPolicy(address, { version: 1, paused: false, deleted: false, revocations: [] }));
  registration.held = false;
  expect(await asked).toBe("404 NOT_FOUND");
  await runDurableObjectAlarm(session as unknown as DurableObjectStub);
  expect([await dump(session), await inObject(session, (storage) => storage.getAlarm())]).toEqual(["[]", null]);
});
