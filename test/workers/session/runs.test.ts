import { evictDurableObject, runDurableObjectAlarm, runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { afterEach, describe, expect, it, vi } from "vitest";
import { sha256Hex } from "#sha256";
import { sandboxStub, sessionStub } from "../../../src/durable/env.ts";
import { DAY_MS, MINUTE_MS } from "../../../src/protocol/limits.ts";
import { upgradeHeaders } from "../../../src/protocol/objects.ts";
import { unwrap } from "../../../src/protocol/result.ts";
import type { RunReport } from "../../../src/protocol/run-link.ts";
import type { Execution } from "../../../src/protocol/runs.ts";
import { SANDBOX_LINK_PATH } from "../../../src/protocol/sandbox-link.ts";
import vectors from "../../fixtures/vectors.json";
import { collect, deltaOf, runBody, streamed } from "../../support/run-wire.ts";
import { call, newAccount, ok, outcome, Peer, TestSandbox } from "../fleet/support.ts";
import { EVICTIONS, Rig } from "./rig.ts";

afterEach(() => {
  vi.useRealTimers();
});

const SESSION = "batch";
const INTERACTIONS = `/agents/sessions/${SESSION}/interactions`;
const END: RunReport = { type: "end", status: "completed" };
const say = (text: string): RunReport => ({ type: "text", text });

/** Not through `rig.call`, whose eviction would wait for the stream to end. */
const post = (rig: Rig, executionId: string, more: object = {}): Promise<Response> =>
  rig.sandbox.call("POST", "/runtime/agents/run/stream", {
    json: runBody(SESSION, "work", "acp", { executionId, detach: true, ...more }),
  });
const read = (rig: Rig, executionId: string, since = 0): Promise<Response> =>
  rig.sandbox.call("GET", `/runtime/agents/run/${executionId}/events?lastEventId=${since}`);
const statusOf = async (rig: Rig, executionId: string): Promise<string> =>
  (await ok<Execution>(rig.call("GET", `/agents/run/${executionId}`))).status;

/** The sidecar's side of the newest run that it was sent. */
function speaker(rig: Rig) {
  const incarnationId = rig.sidecar.actions.findLast(({ kind }) => kind === "run")?.incarnationId as string;
  return {
    incarnationId,
    async report(batch: number, ...reports: RunReport[]): Promise<void> {
      const stored = (): number => rig.sidecar.messages.filter(({ type }) => type === "run-stored").length;
      const before = stored();
      rig.sidecar.send({ type: "run-reports", incarnationId, batch, reports });
      await expect.poll(stored, { interval: 2 }).toBe(before + 1);
      await rig.step();
    },
    async relink(): Promise<void> {
      await rig.sidecar.dial();
      rig.sidecar.send({ type: "runs", held: [incarnationId] });
    },
  };
}

async function begin(rig: Rig, executionId: string, more?: object): Promise<ReturnType<typeof speaker>> {
  expect(await outcome(post(rig, executionId, more))).toBe("200");
  await rig.step();
  return speaker(rig);
}

/** The vectors' sandbox. No sidecar token can hold its id, so its sidecar dials the objects and not the Worker. */
class VectorSandbox extends TestSandbox {
  override async dial(bootId = "", _token?: string, path = SANDBOX_LINK_PATH): Promise<Response> {
    const credential = { tokenHash: sha256Hex(this.sidecarToken), bootId };
    const address = { ...this.address, sessionId: SESSION };
    const init = { headers: upgradeHeaders({ kind: "link", address, ...credential }) };
    if (path === SANDBOX_LINK_PATH) return this.stub.fetch("http://sandbox/", init);
    unwrap(await this.stub.admitSessionLink(credential, SESSION));
    return sessionStub(env, address).fetch("http://session/", init);
  }
}

async function vectorRig(evicting: boolean): Promise<Rig> {
  const account = await newAccount();
  const address = { accountId: account.id, sandboxId: "sbx_demo" };
  const stub = sandboxStub(env, address);
  unwrap(await stub.adopt({ address, createdAt: new Date().toISOString(), joined: false, by: {} }, []));
  const created = { id: address.sandboxId, sidecarToken: unwrap(await stub.firstToken()) };
  const rig = new Rig(new VectorSandbox(account, created), evicting, SESSION);
  await rig.boot();
  return rig;
}

const [plainCancel, reasonedCancel] = vectors.cancels as [(typeof vectors.cancels)[0], (typeof vectors.cancels)[0]];
const { request: asked, answer } = vectors.interaction;
const ASK = { type: "asked", ...asked, options: asked.answerSpec.fields[0]?.options } as RunReport;

describe.each(EVICTIONS)("headless runs, %s", (_, evicting) => {
  it("takes the cancel vectors, and refuses a wrong digest or another run's ref", async () => {
    const rig = await vectorRig(evicting);
    const cancel = (json: object): Promise<Response> => rig.call("POST", "/agents/run/cancel", json);
    expect(await outcome(cancel(plainCancel))).toBe("404 EXECUTION_NOT_FOUND");
    const run = await begin(rig, "exec-7", { runControlRef: plainCancel.run });
    expect(await outcome(cancel({ ...plainCancel, reason: "added" }))).toBe("400 VALIDATION_ERROR");

    const cancelled = ok(cancel(plainCancel));
    await expect.poll(() => rig.sidecar.last("run-cancel")).toMatchObject({ incarnationId: run.incarnationId });
    await run.report(1, { type: "end", status: "cancelled" });
    expect(await cancelled).toEqual({ ...plainCancel, status: "accepted", effect: "cancelled" });
    await begin(rig, "exec-8");
    expect(await ok(cancel(plainCancel))).toEqual({ ...plainCancel, status: "replayed", effect: "cancelled" });
    const { reason: _reason, ...echo } = reasonedCancel;
    expect(await ok(cancel(reasonedCancel))).toEqual({ ...echo, status: "accepted", effect: "not_live" });
    expect(await statusOf(rig, "exec-8")).toBe("active");

    const other = await vectorRig(evicting);
    await begin(other, "exec-7", { runControlRef: { ...plainCancel.run, runId: "run-8" } });
    expect(await outcome(other.call("POST", "/agents/run/cancel", plainCancel))).toBe("409 STALE_STATE");
  });

  it("asks the interaction vector's question, and takes its answer once", async () => {
    const rig = await vectorRig(evicting);
    const run = await begin(rig, "exec-7", { runControlRef: plainCancel.run });
    await run.report(1, ASK);
    expect(await ok(rig.call("GET", INTERACTIONS))).toEqual({ success: true, data: { interactions: [asked] } });
    const wrong = { ...answer, commandDigest: asked.requestDigest };
    expect(await outcome(rig.call("POST", INTERACTIONS, wrong))).toBe("400 VALIDATION_ERROR");

    const first = await ok<{ resolution: { responseDigest: string } }>(rig.call("POST", INTERACTIONS, answer));
    const resolution = {
      status: "accepted",
      operationId: "answer-1",
      responseDigest: expect.stringMatching(/^sha256:/),
      interactionId: "ask-1",
      sessionId: SESSION,
      outcome: "accepted",
      deliveryState: "delivered",
      delivered: true,
      resolvedAt: expect.any(String),
      binding: answer.binding,
    };
    expect(first).toEqual({ success: true, resolution });
    expect(await ok(rig.call("POST", INTERACTIONS, answer))).toEqual({
      success: true,
      resolution: { ...first.resolution, status: "already_resolved_same" },
    });
    const different = await rig.call("POST", INTERACTIONS, { id: "ask-1", outcome: "declined" });
    expect([different.status, await different.json()]).toEqual([
      409,
      {
        success: false,
        currentState: "already_resolved_different",
        existingResponseDigest: first.resolution.responseDigest,
      },
    ]);
    expect(rig.sidecar.actions.filter(({ kind }) => kind === "answer")).toMatchObject([{ grant: "allow_once" }]);

    const other = await vectorRig(evicting);
    await (await begin(other, "exec-8")).report(1, ASK);
    const mismatch = await other.call("POST", INTERACTIONS, answer);
    expect([mismatch.status, await mismatch.json()]).toEqual([
      409,
      { success: false, currentState: "binding_mismatch" },
    ]);
  });

  it("tells the fleet's feed of a question, and lists the session as blocked", async () => {
    const rig = await Rig.create(evicting, SESSION);
    const { apiKey: token, id: sandboxId } = rig.sandbox;
    const run = await begin(rig, "e");
    const headers = { upgrade: "websocket" };
    const feed = await Peer.of(call("GET", "/v1/events?type=interaction.asked", { token, headers }));
    await run.report(1, ASK);
    expect(await feed.next("event")).toMatchObject({
      event: { sandboxId, sessionId: SESSION, data: { executionId: "e", interactionId: asked.id } },
    });
    expect(await ok(call("GET", "/v1/sessions?agent=blocked", { token }))).toMatchObject({
      sessions: [{ sessionId: SESSION, agent: { question: asked.title } }],
    });
  });

  it("stores a resent batch once, and gives a waiting reader every event in order", async () => {
    const rig = await Rig.create(evicting, SESSION);
    const run = await begin(rig, "e");
    const reading = collect(streamed(await read(rig, "e")));
    await run.report(1, { type: "started" }, say("a"), say("b"));
    await run.report(2, say("c"));
    await run.relink();
    await run.report(1, { type: "started" }, say("a"), say("b"));
    await run.report(2, say("c"));
    await run.report(3, say("d"), END);
    await run.report(3, say("d"), END);
    const events = await reading;
    expect(events.map(deltaOf).join("")).toBe("abcd");
    expect(events.map(({ id }) => id)).toEqual([1, 2, 3, 4, 5, 6, 7, 8, 9]);
    for (const { id } of events) expect(await collect(streamed(read(rig, "e", id)))).toEqual(events.slice(id));
  });
});

describe("a run's admission", () => {
  it("is sent again only if it never arrived", async () => {
    const rig = await Rig.create(false, SESSION);
    rig.sidecar.mode = "lose";
    const admitted = post(rig, "e");
    await expect.poll(() => rig.sidecar.lostAttempts).toBe(1);
    expect(await outcome(read(rig, "e"))).toBe("404 EXECUTION_NOT_FOUND");
    rig.sidecar.mode = "hold";
    await rig.sidecar.dial();
    await rig.sidecar.received("run");
    await rig.crash();
    await speaker(rig).relink();
    rig.sidecar.answer();
    await outcome(admitted);
    expect(await outcome(post(rig, "e"))).toBe("200");
    expect(rig.sidecar.count("run")).toBe(1);
  });

  it("ends as interrupted, and is never repeated, if the sidecar restarts before confirming it", async () => {
    const rig = await Rig.create(false, SESSION);
    rig.sidecar.mode = "hold";
    const admitted = post(rig, "e");
    await rig.sidecar.received("run");
    await rig.sidecar.die();
    await rig.boot();
    for (const answered of [admitted, post(rig, "e")]) {
      expect((await collect(streamed(answered))).at(-2)?.data).toMatchObject({ code: "EXECUTION_INTERRUPTED" });
    }
    expect(rig.sidecar.count("run")).toBe(0);
  });
});

describe("a run's log", () => {
  it("is read on through a crash of the object", async () => {
    const rig = await Rig.create(false, SESSION);
    const run = await begin(rig, "e");
    const reading = collect(streamed(await read(rig, "e")));
    await run.report(1, say("a"));
    await rig.crash();
    await run.relink();
    await run.report(2, say("b"), END);
    expect((await reading).map(deltaOf).join("")).toBe("ab");
  });

  it("hears that its owner left, though the runtime has already let go of the socket", async () => {
    const rig = await Rig.create(false, SESSION);
    const { incarnationId } = await begin(rig, "e");
    await runInDurableObject(rig.stub, async (session) => {
      const { 0: forgotten } = new WebSocketPair();
      forgotten.accept();
      forgotten.serializeAttachment({ query: { executionId: "e", since: 0, owner: true }, waiting: true });
      await session.webSocketClose?.(forgotten, 1000, "", true);
    });
    await expect.poll(() => rig.sidecar.last("run-cancel")).toMatchObject({ incarnationId });
  });

  it("costs one row a batch and its text once, and nothing while it waits", async () => {
    const rig = await Rig.create(false, SESSION);
    const run = await begin(rig, "e");
    const reading = collect(streamed(await read(rig, "e")));
    const alarm = (): Promise<number | null> => runInDurableObject(rig.stub, (_, { storage }) => storage.getAlarm());
    await expect.poll(async () => ((await alarm()) ?? Number.POSITIVE_INFINITY) > Date.now() + MINUTE_MS).toBe(true);
    // This waits for every timer and request, so it would fail for an object that its reader kept awake.
    await evictDurableObject(rig.stub);
    const cost = (): Promise<[number, number]> =>
      runInDurableObject(rig.stub, (_, { storage: { sql } }) => [
        sql.exec<{ rows: number }>("SELECT total_changes() AS rows").one().rows,
        sql.databaseSize,
      ]);
    const [rowsBefore, bytesBefore] = await cost();
    for (let batch = 1; batch <= 20; batch++) await run.report(batch, ...Array(100).fill(say("x".repeat(500))));
    const [rows, bytes] = await cost();
    expect(rows - rowsBefore).toBe(20);
    expect(bytes - bytesBefore).toBeLessThan(1.2 * 20 * 100 * 500);
    await run.report(21, END);
    expect(await reading).toHaveLength(2004);
  });

  it("is held to its limit even if the sidecar is not, and takes no batch out of turn", async () => {
    const rig = await Rig.create(false, SESSION);
    const run = await begin(rig, "e");
    const socket = await rig.sidecar.dial();
    const closed = new Promise((resolve) => socket.addEventListener("close", ({ reason }) => resolve(reason)));
    rig.sidecar.send({ type: "run-reports", incarnationId: run.incarnationId, batch: 2, reports: [say("skipped")] });
    expect(await closed).toBe("INVALID_STATE");
    await run.relink();
    for (let batch = 1; batch <= 40; batch++) await run.report(batch, ...Array(30).fill(say("x".repeat(16_000))));
    const { eventCount } = await ok<Execution>(rig.call("GET", "/agents/run/e"));
    const [error] = await collect(streamed(read(rig, "e", eventCount - 2)));
    expect(error?.data).toMatchObject({ code: "OUTPUT_LIMIT_EXCEEDED" });
    expect(rig.sidecar.last("run-cancel")).toMatchObject({ incarnationId: run.incarnationId });
  });

  it("is erased after 7 days, and its run is still not repeated", async () => {
    const rig = await Rig.create(false, SESSION);
    await (await begin(rig, "e")).report(1, say("a"), END);
    const after = async (days: number): Promise<string> => {
      vi.setSystemTime(vi.getRealSystemTime() + days * DAY_MS);
      await runDurableObjectAlarm(rig.stub);
      return outcome(read(rig, "e"));
    };
    expect(await after(6.9)).toBe("200");
    expect(await after(7.1)).toBe("410 EXPIRED");
    expect(await outcome(post(rig, "e"))).toBe("410 EXPIRED");
    expect(rig.sidecar.count("run")).toBe(1);
  });
});
