import { runDurableObjectAlarm, runInDurableObject } from "cloudflare:test";
import { afterEach, describe, expect, it, vi } from "vitest";
import { LEDGER_RETENTION_MS, MINUTE_MS } from "../../../src/protocol/limits.ts";
import { operationDigest } from "../../../src/protocol/request-digests.ts";
import { refusalOf, tally } from "../../support/wire.ts";
import { EVICTIONS, Rig } from "./rig.ts";

afterEach(() => {
  vi.useRealTimers();
});

describe.each(EVICTIONS)("prompts and stops, %s", (_, evicting) => {
  it("delivers 50 copies of one prompt once", async () => {
    const { session, sidecar } = await Rig.started(evicting);
    const request = session.promptRequest("make");
    const acks = await Promise.all(Array.from({ length: 50 }, () => session.prompt(request)));
    expect(tally(acks.map(({ status }) => status))).toEqual({ accepted: 1, replayed: 49 });
    const { prompt: _text, ...echo } = request;
    expect(await session.prompt(request)).toEqual({ ...echo, status: "replayed" });
    expect(sidecar.count("prompt")).toBe(1);
  });

  it("replays a prompt after a takeover and after an exit, and tells another text from it", async () => {
    const { session, sidecar } = await Rig.started(evicting);
    const request = session.promptRequest("make", session.control, "op");
    await session.prompt(request);
    const second = await session.takeOver(1);
    expect((await session.prompt(request)).status).toBe("replayed");
    expect(await session.prompt(session.promptRequest("make clean", second, "op"))).toMatchObject({
      status: "conflict",
      existingRequestDigest: request.requestDigest,
    });
    expect(await session.stop(session.stopRequest(second, "op"))).toMatchObject({
      status: "conflict",
      effect: "unknown",
    });
    await session.stop(session.stopRequest(second));
    expect((await session.prompt(request)).status).toBe("replayed");
    expect(await refusalOf(session.call("POST", "/prompt", session.promptRequest("ls", second)))).toBe(
      "409 INVALID_STATE",
    );
    expect(sidecar.count("prompt")).toBe(1);
  });

  it("lets an id be tried again after the sidecar refused it", async () => {
    const { session, sidecar } = await Rig.started(evicting);
    const request = session.promptRequest("yes");
    sidecar.refusal = { ok: false, error: { code: "NOT_ACCEPTING_INPUT", message: "A dialog is open." } };
    expect(await refusalOf(session.call("POST", "/prompt", request))).toBe("409 NOT_ACCEPTING_INPUT");
    sidecar.refusal = undefined;
    expect((await session.prompt(request)).status).toBe("accepted");
  });

  it("never sends again a prompt that the sidecar could not vouch for", async () => {
    const { session, sidecar } = await Rig.started(evicting);
    const request = session.promptRequest("deploy");
    sidecar.refusal = { ok: false, error: { code: "TIMEOUT", message: "Half of it was written." } };
    expect(await session.prompt(request)).toMatchObject({ status: "unknown", retryable: true });
    sidecar.refusal = undefined;
    expect((await session.prompt(request)).status).toBe("unknown");
    expect(sidecar.count("prompt")).toBe(1);
  });

  it("stops once, and takes a later stop as not live whatever its control", async () => {
    const { session, sidecar } = await Rig.started(evicting);
    const request = session.stopRequest();
    expect(await session.stop(request)).toEqual({ ...request, status: "accepted", effect: "stopped" });
    expect(await session.stop(request)).toEqual({ ...request, status: "replayed", effect: "stopped" });
    const stranger = session.stopRequest({ ...session.control, leaseId: "guess" });
    expect(await session.stop(stranger)).toMatchObject({ status: "accepted", effect: "not_live" });
    expect(await session.status()).toMatchObject({ state: "exited", reason: "stopped", exitSignal: "SIGHUP" });
    expect(sidecar.count("stop")).toBe(1);
  });

  it("stores a lifecycle stop while the sidecar is away, and applies it on relink", async () => {
    const rig = await Rig.started(evicting);
    const { session, sidecar } = rig;
    sidecar.reachable = false;
    sidecar.cut();
    const ack = await session.lifecycleStop();
    expect(ack).toMatchObject({ status: "accepted", effect: "stop_requested" });
    expect(ack.control.leaseId).not.toBe(session.control.leaseId);
    const { operationId, ref, control } = ack;
    expect(ack.requestDigest).toBe(operationDigest("stop", { operationId, ref, control }));
    await sidecar.dial();
    await expect.poll(() => session.status()).toMatchObject({ state: "exited", reason: "stopped" });
    expect(await session.lifecycleStop()).toEqual({ ...ack, status: "replayed" });
  });
});

describe("a prompt that is cut off", () => {
  it("is settled by the sidecar's report after the object crashes", async () => {
    const rig = await Rig.started();
    const { session, sidecar } = rig;
    const request = session.promptRequest("make");
    sidecar.mode = "hold";
    const first = session.call("POST", "/prompt", request);
    await sidecar.received("prompt");
    await rig.crash();
    sidecar.answer();
    expect([200, 500]).toContain((await first).status);
    expect((await session.prompt(request)).status).toBe("replayed");
    expect(sidecar.count("prompt")).toBe(1);
  });

  it("is sent on the next link if it never arrived on the last", async () => {
    const { session, sidecar } = await Rig.started();
    sidecar.mode = "lose";
    const ack = session.prompt(session.promptRequest("make"));
    await expect.poll(() => sidecar.lostAttempts).toBe(1);
    sidecar.mode = "answer";
    sidecar.cut();
    expect((await ack).status).toBe("accepted");
    expect(sidecar.count("prompt")).toBe(1);
  });

  it("stays unknown, and is never sent to the next boot", async () => {
    const rig = await Rig.started();
    const { session, sidecar } = rig;
    const request = session.promptRequest("make");
    sidecar.mode = "hold";
    const first = session.prompt(request);
    await sidecar.received("prompt");
    await sidecar.die();
    await rig.boot();
    expect(await first).toMatchObject({ status: "unknown", retryable: true });
    expect((await session.prompt(request)).status).toBe("unknown");
    expect(rig.sidecar.actions).toEqual([]);
  });
});

it("gives a retry the reason why the sidecar could not vouch for its prompt", async () => {
  const { session, sidecar } = await Rig.started();
  const [earlier, request] = [session.promptRequest("build"), session.promptRequest("deploy")];
  sidecar.refusal = { ok: false, error: { code: "TIMEOUT", message: "It stopped reading." } };
  await session.prompt(earlier);
  sidecar.refusal = { ok: false, error: { code: "TIMEOUT", message: "It is still in the box." } };
  await session.prompt(request);
  expect(await session.prompt(request)).toMatchObject({ message: expect.stringContaining("still in the box") });
  expect(await session.prompt(earlier)).toMatchObject({ message: expect.stringContaining("never confirmed") });
});

it("never refuses the retry of a stop that its sidecar died with, even once another process has started", async () => {
  const rig = await Rig.started();
  const { session, sidecar } = rig;
  const request = session.stopRequest();
  sidecar.mode = "hold";
  const first = session.stop(request);
  await sidecar.received("stop");
  await sidecar.die();
  await rig.boot();
  expect(await first).toMatchObject({ status: "unknown", effect: "unknown" });
  await session.start(session.startRequest({}, "exec-2"));
  expect(await session.stop(request)).toMatchObject({ status: "replayed", effect: "not_live" });
  expect(rig.sidecar.count("stop")).toBe(0);
});

describe("what is stored", () => {
  const everything = (rig: Rig): Promise<string> =>
    runInDurableObject(rig.stub, (_, { storage }) => {
      const tables = storage.sql.exec<{ name: string }>(
        "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB '_*'",
      );
      const rows = tables.toArray().map(({ name }) => storage.sql.exec(`SELECT * FROM ${name}`).toArray());
      return JSON.stringify([rows, [...storage.kv.list()]]);
    });

  it("holds no prompt's text, and the log holds no lease id", async () => {
    const rig = await Rig.create();
    const { session } = rig;
    await session.start(session.startRequest({ initialPrompt: "first-secret" }));
    const request = session.promptRequest("second-secret");
    await session.prompt(request);
    await session.stop();
    const [stored, log] = [await everything(rig), JSON.stringify(await rig.sandbox.events())];
    for (const text of [stored, log]) {
      expect(text).toContain(request.requestDigest);
      expect(text).not.toContain("-secret");
    }
    expect(log).not.toContain(session.control.leaseId);
  });

  it("is erased 7 days after the process ends, but for the start and the generation", async () => {
    const rig = await Rig.started();
    const { session, sidecar } = rig;
    const request = session.promptRequest("make");
    await session.prompt(request);
    await session.stop();
    const endedAtMs = Date.now();
    for (const [afterMs, answer] of [
      [LEDGER_RETENTION_MS - MINUTE_MS, "200 undefined"],
      [LEDGER_RETENTION_MS + MINUTE_MS, "409 INVALID_STATE"],
    ] as const) {
      vi.setSystemTime(endedAtMs + afterMs);
      await runDurableObjectAlarm(rig.stub);
      expect(await refusalOf(session.call("POST", "/prompt", request))).toBe(answer);
    }
    vi.useRealTimers();
    expect(await session.start()).toMatchObject({ state: "exited", control: { generation: 1 } });
    expect(sidecar.count("start")).toBe(1);
  });
});
