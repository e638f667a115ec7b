import { env } from "cloudflare:workers";
import { describe, expect, it } from "vitest";
import { sessionStub } from "../../../src/durable/env.ts";
import { unwrap } from "../../../src/protocol/result.ts";
import type { Execution } from "../../../src/protocol/runs.ts";
import { runBody } from "../../support/run-wire.ts";
import { messageOf, ok, outcome } from "../fleet/support.ts";
import { EVICTIONS, Rig } from "./rig.ts";

const SESSION = "batch";

const post = (rig: Rig, sessionId: string, more: object, headers?: Record<string, string>): Promise<Response> =>
  rig.sandbox.call("POST", "/runtime/agents/run/stream", {
    json: runBody(sessionId, "work", "acp", { detach: true, ...more }),
    headers,
  });

describe.each(EVICTIONS)("the execution id of a refused run, %s", (_, evicting) => {
  it("can be tried again in its session", async () => {
    const rig = await Rig.create(evicting, SESSION);
    rig.sidecar.refusal = { ok: false, error: { code: "UNSUPPORTED", message: "No such agent." } };
    expect(await outcome(post(rig, SESSION, { executionId: "e" }))).toBe("501 UNSUPPORTED");
    await rig.step();
    rig.sidecar.refusal = undefined;
    expect(await outcome(post(rig, SESSION, { executionId: "e" }))).toBe("200");
  });

  it("can be used in another session, and is then that one's alone", async () => {
    const rig = await Rig.create(evicting, SESSION);
    expect(await outcome(post(rig, "other", { executionId: "e", backend: {} }))).toBe("400 VALIDATION_ERROR");
    expect(await outcome(post(rig, SESSION, { executionId: "e" }))).toBe("200");
    await rig.step();
    expect(await outcome(post(rig, "other", { executionId: "e" }))).toBe("409 CONFLICT");
    expect(await ok<Execution>(rig.call("GET", "/agents/run/e"))).toMatchObject({ sessionId: SESSION });
  });
});

describe("an execution id that two sessions want at once", () => {
  it("is refused to a request that reserved it and was then overtaken", async () => {
    const rig = await Rig.create(false, SESSION);
    const { address, stub } = rig.sandbox;
    const caller = { access: "api-key", accountId: address.accountId, keyId: "key" } as const;
    const { reservation } = unwrap(await stub.reserveRun(caller, { sessionId: "slow", executionId: "e" }));
    expect(await outcome(post(rig, SESSION, { executionId: "e" }))).toBe("200");
    // A push is when a session that was only asked about erases itself.
    await ok(rig.sandbox.call("POST", "/revocations", { json: { subject: "nobody" } }));
    const slow = { ...address, sessionId: "slow" };
    const order = { executionId: "e", reservation, text: "work", defaultHarness: "acp" };
    const late = await sessionStub(env, slow).call(slow, caller, "admitRun", order);
    expect(late).toMatchObject({ error: { code: "CONFLICT" } });
  });

  it("stays with a session whose sidecar has yet to confirm the run", async () => {
    const rig = await Rig.create(false, SESSION);
    rig.sidecar.mode = "hold";
    const admitted = post(rig, SESSION, { executionId: "e" });
    await rig.sidecar.received("run");
    expect(await outcome(post(rig, "other", { executionId: "e" }))).toBe("409 CONFLICT");
    rig.sidecar.answer();
    expect(await outcome(admitted)).toBe("200");
  });
});

describe("an execution id in the header", () => {
  /** What the runtime makes of "café", and of "cafè", from a client that sends headers as Latin-1. */
  const GARBLED = { "x-execution-id": "caf\ufffd" };

  it("may be in any script", async () => {
    const rig = await Rig.create(false, SESSION);
    expect(await outcome(post(rig, SESSION, {}, { "x-execution-id": "café-日本" }))).toBe("200");
    expect(await outcome(rig.call("GET", `/agents/run/${encodeURIComponent("café-日本")}`))).toBe("200");
  });

  it("is refused if it was not UTF-8, unless the body has it too", async () => {
    const rig = await Rig.create(false, SESSION);
    expect(await outcome(post(rig, SESSION, {}, GARBLED))).toBe("400 VALIDATION_ERROR");
    expect(await messageOf(post(rig, SESSION, {}, GARBLED))).toContain("executionId in the body");
    for (const executionId of ["café", "cafè"]) {
      expect(await outcome(post(rig, SESSION, { executionId }, GARBLED))).toBe("200");
    }
    expect(rig.sidecar.count("run")).toBe(2);
  });
});
