import { describe, expect, it } from "vitest";
import { digest } from "../../../src/protocol/digest.ts";
import { refusalOf, tally } from "../../support/wire.ts";
import { EVICTIONS, Rig } from "./rig.ts";

describe.each(EVICTIONS)("claims, %s", (_, evicting) => {
  it("gives one winner to 50 racing claims on one generation", async () => {
    const { session } = await Rig.started(evicting);
    const acks = await Promise.all(
      Array.from({ length: 50 }, (_, n) => session.claim(session.claimRequest(1, `holder-${n}`))),
    );
    expect(tally(acks.map(({ status }) => status))).toEqual({ accepted: 1, conflict: 49 });
    for (const ack of acks.filter(({ status }) => status === "conflict")) {
      expect(ack).toMatchObject({ conflictReason: "generation_mismatch", currentGeneration: 2 });
    }
    expect(acks.find(({ control }) => control)?.control).toMatchObject({
      generation: 2,
      refDigest: digest(session.ref),
    });
  });

  it("fences the sidecar at the new generation, and refuses the old holder", async () => {
    const { session, sidecar } = await Rig.started(evicting);
    const second = await session.takeOver(1);
    await expect.poll(() => sidecar.last("fence")).toMatchObject({ generation: 2, open: true });
    expect(await refusalOf(session.call("POST", "/prompt", session.promptRequest("ls")))).toBe("409 STALE_STATE");
    expect(await refusalOf(session.call("DELETE", "", session.stopRequest()))).toBe("409 STALE_STATE");
    expect(await refusalOf(session.validate())).toBe("409 STALE_STATE");
    expect(await (await session.validate(second)).json()).toEqual({ success: true, data: { valid: true } });
    expect(sidecar.actions).toHaveLength(1);
  });

  it("replays a claim after a takeover, and does not record a mismatch", async () => {
    const { session } = await Rig.started(evicting);
    const early = session.claimRequest(2);
    expect(await session.claim(early)).toMatchObject({ status: "conflict", currentGeneration: 1 });
    await session.takeOver(1);
    const first = await session.claim(early);
    expect(first).toMatchObject({ status: "accepted", control: { generation: 3 } });
    await session.takeOver(3);
    expect(await session.claim(early)).toEqual({ ...first, status: "replayed" });
  });

  it("reports an operation id that is used again for something else", async () => {
    const { session } = await Rig.started(evicting);
    const first = session.claimRequest(1, "a", "op");
    await session.claim(first);
    expect(await session.claim(session.claimRequest(2, "b", "op"))).toMatchObject({
      status: "conflict",
      conflictReason: "operation_reuse",
      existingRequestDigest: first.requestDigest,
      currentGeneration: 2,
    });
  });

  it("replays a claim only to its own subject or an API key", async () => {
    const rig = await Rig.started(evicting);
    const { session } = rig;
    const named = session.claimRequest(1);
    await session.claim(named, await rig.token({ subject: "ana" }));
    expect((await session.claim(named, await rig.token({ subject: "ana" }))).status).toBe("replayed");
    expect((await session.claim(named)).status).toBe("replayed");
    for (const stranger of [await rig.token({ subject: "ben" }), await rig.token()]) {
      expect(await refusalOf(session.call("POST", "/control", named, stranger))).toBe("403 FORBIDDEN");
    }
    const [unnamed, token] = [session.claimRequest(2), await rig.token()];
    await session.claim(unnamed, token);
    expect((await session.claim(unnamed, token)).status).toBe("replayed");
    expect(await refusalOf(session.call("POST", "/control", unnamed, await rig.token()))).toBe("403 FORBIDDEN");
  });

  it("releases repeatably, keeps the generation, and still lets that claim stop", async () => {
    const { session, sidecar } = await Rig.started(evicting);
    const second = await session.takeOver(1);
    expect(await session.release()).toEqual({ released: false });
    expect(await session.release(second)).toEqual({ released: true });
    expect(await session.release(second)).toEqual({ released: true });
    await expect.poll(() => sidecar.last("fence")).toMatchObject({ generation: 2, open: false });
    expect(await refusalOf(session.call("POST", "/prompt", session.promptRequest("ls", second)))).toBe(
      "409 STALE_STATE",
    );
    expect(await session.claim(session.claimRequest(0))).toMatchObject({ currentGeneration: 2 });
    expect(await session.stop(session.stopRequest(second))).toMatchObject({ status: "accepted", effect: "stopped" });
  });

  it("ends a lease on time, with the process still running", async () => {
    const { session, sidecar } = await Rig.started(evicting);
    const brief = await session.takeOver(1, undefined, "?leaseSeconds=1");
    await expect.poll(() => sidecar.last("fence")).toMatchObject({ generation: 2, open: false });
    const forged = { ...brief, expiresAt: "2099-01-01T00:00:00.000Z" };
    for (const control of [brief, forged]) expect(await refusalOf(session.validate(control))).toBe("409 STALE_STATE");
    expect((await session.status()).state).toBe("running");
    expect((await session.takeOver(2)).generation).toBe(3);
  });

  it("refuses a control that differs from the stored claim, or has expired by its own date", async () => {
    const { session } = await Rig.started(evicting);
    const changes = [
      { leaseId: "guess" },
      { holderId: "other" },
      { generation: 2 },
      { refDigest: digest({}) },
      { expiresAt: "2020-01-01T00:00:00.000Z" },
    ];
    for (const change of changes) {
      expect(await refusalOf(session.validate({ ...session.control, ...change }))).toBe("409 STALE_STATE");
    }
  });
});

it("grants no claim without a link to fence", async () => {
  const { session, sidecar } = await Rig.started();
  sidecar.reachable = false;
  sidecar.cut();
  await expect.poll(async () => (await session.status()).state).toBe("unknown");
  const request = session.claimRequest(1);
  expect(await refusalOf(session.call("POST", "/control", request))).toBe("503 NOT_READY");
  await sidecar.dial();
  expect(await session.claim(request)).toMatchObject({ status: "accepted", control: { generation: 2 } });
  expect((await session.status()).state).toBe("running");
});
