import { runDurableObjectAlarm } from "cloudflare:test";
import { afterEach, describe, expect, it, vi } from "vitest";
import { bearerProtocol } from "../../../src/protocol/bearer.ts";
import { HOUR_MS, MINUTE_MS } from "../../../src/protocol/limits.ts";
import { BATON_PROTOCOL, CLOSE, TANGLE_PROTOCOL } from "../../../src/protocol/terminal-socket.ts";
import type { WireSocket } from "../../support/wire-socket.ts";
import { ok, outcome } from "../fleet/support.ts";
import { EVICTIONS, Rig } from "./rig.ts";
import { REPAINT } from "./scripted-sidecar.ts";

afterEach(() => {
  vi.useRealTimers();
});

describe.each(EVICTIONS)("terminal sockets, %s", (_, evicting) => {
  it("closes a superseded holder's socket, and forwards nothing more from it", async () => {
    const rig = await Rig.started(evicting);
    const { session, sidecar } = rig;
    const first = await rig.attach(rig.holder());
    first.type("a");
    await expect.poll(() => sidecar.typed).toBe("a");
    const control = await session.takeOver(1);
    expect(await first.next("error")).toMatchObject({ code: "STALE_STATE" });
    expect(await first.closed).toBe(1008);
    expect(await (await rig.socket()).init(rig.holder())).toMatchObject({ code: "STALE_STATE" });
    (await rig.attach(rig.holder(control))).type("b");
    await expect.poll(() => sidecar.typed).toBe("ab");
    expect(sidecar.inputs.map(({ generation }) => generation)).toEqual([1, 2]);
    expect(new Set(first.order)).toEqual(new Set(["ready", "binary", "renewed", "error"]));
  });

  it("makes a superseded baton.v1 holder an observer, who can take control back", async () => {
    const rig = await Rig.started(evicting);
    const { session, sidecar } = rig;
    const socket = await rig.attach(rig.holder(), BATON_PROTOCOL);
    const other = await session.takeOver(1);
    expect(await socket.next("role")).toEqual({ type: "role", role: "observer", reason: "superseded" });
    for (const frame of [{ type: "input", data: "stale" }, { type: "resize", cols: 9, rows: 9 }, { type: "close" }]) {
      socket.send(frame);
      expect(await socket.next("error")).toMatchObject({ code: "STALE_STATE" });
    }
    await expect
      .poll(() => socket.frames.findLast(({ type }) => type === "presence"))
      .toMatchObject({ holder: { holderId: "second" } });
    expect(JSON.stringify(socket.frames)).not.toContain(other.leaseId);
    await rig.step();
    socket.send({ type: "take", operationId: "take-1", holderId: "phone" });
    expect(await socket.next("role")).toMatchObject({ role: "writer", control: { generation: 3, holderId: "phone" } });
    socket.type("mine");
    await expect.poll(() => sidecar.typed).toBe("mine");
    expect(sidecar.count("stop")).toBe(0);
  });

  it("does not take control a second time for a take that is sent again", async () => {
    const rig = await Rig.started(evicting);
    const [token, take] = [await rig.token(), { operationId: "take-1", holderId: "phone" }];
    await rig.attach({ take }, BATON_PROTOCOL, token);
    const other = await rig.session.takeOver(2);
    expect(await (await rig.socket(BATON_PROTOCOL, token)).init({ take })).toMatchObject({ role: "observer" });
    expect((await rig.session.validate(other)).status).toBe(200);
  });

  it("lets an observer watch and nothing else", async () => {
    const rig = await Rig.create(evicting);
    const { session, sidecar } = rig;
    const token = await rig.token({ access: "read-only" });
    expect(await (await rig.socket(TANGLE_PROTOCOL, token)).init()).toMatchObject({ code: "NOT_FOUND" });
    await session.start();
    expect(await (await rig.socket(TANGLE_PROTOCOL, token)).init(rig.holder())).toMatchObject({
      code: "OBSERVER_READ_ONLY",
    });
    const observer = await rig.attach({ cols: 40, rows: 20 }, BATON_PROTOCOL, token);
    const take = { type: "take", operationId: "x", holderId: "x" };
    for (const frame of [{ type: "input", data: "x" }, { type: "resize", cols: 9, rows: 9 }, { type: "close" }, take]) {
      observer.send(frame);
      expect(await observer.next("error")).toMatchObject({ code: "OBSERVER_READ_ONLY" });
    }
    sidecar.print("hello");
    await observer.shows("hello");
    expect([sidecar.typed, sidecar.last("resize"), sidecar.actions.length]).toEqual(["", undefined, 1]);
  });

  it("spawns a plain terminal once, and repaints whoever joins it", async () => {
    const rig = await Rig.create(evicting);
    const { sessionId } = rig.session;
    const racers = [await rig.socket(), await rig.socket()];
    const readies = await Promise.all(racers.map((socket) => socket.init({ command: "top" })));
    const ready = { type: "ready", connectionId: sessionId, sessionId, detachTimeoutMs: 5 * MINUTE_MS };
    expect(readies).toContainEqual({ ...ready, restored: false });
    expect(readies).toContainEqual({ ...ready, restored: true });
    const [first, second] = (readies[0]?.type === "ready" && readies[0].restored ? racers.reverse() : racers) as [
      WireSocket<WebSocket>,
      WireSocket<WebSocket>,
    ];
    await second.shows(REPAINT);
    await rig.step();
    rig.sidecar.print("bye");
    rig.sidecar.exit({ reason: "exited", exitCode: 7 });
    expect([await first.closed, await second.closed]).toEqual([1000, 1000]);
    expect([first.output, second.output]).toEqual(["bye", `${REPAINT}bye`]);
    for (const socket of [first, second]) {
      expect([socket.order.at(-1), socket.frames.at(-1)]).toEqual(["exit", { type: "exit", exitCode: 7 }]);
    }
    expect(rig.sidecar.count("start")).toBe(1);
  });

  it("does not run a command again for a writer that never saw it start", async () => {
    const rig = await Rig.create(evicting);
    const init = { command: "deploy", writer: { id: 7, typed: 0 } };
    (await rig.attach(init, BATON_PROTOCOL)).socket.close(1000);
    rig.sidecar.print("deployed");
    rig.sidecar.exit({ reason: "exited", exitCode: 0 });
    await expect.poll(() => rig.sandbox.events()).toContainEqual(expect.objectContaining({ type: "session.exit" }));
    const again = await rig.socket(BATON_PROTOCOL);
    expect(await again.init(init)).toMatchObject({ restored: false });
    expect(await again.next("exit")).toMatchObject({ exitCode: 0 });
    expect([again.output, rig.sidecar.count("start")]).toEqual(["deployed", 1]);
  });

  it("does not run it again once another terminal has come and gone", async () => {
    const rig = await Rig.create(evicting);
    const initOf = (id: number) => ({ command: "deploy", writer: { id, typed: 0 } });
    for (const id of [7, 8]) {
      const socket = await rig.attach(initOf(id), BATON_PROTOCOL);
      rig.sidecar.exit({ reason: "exited", exitCode: 0 });
      await socket.closed;
    }
    await rig.step();
    expect(await (await rig.socket(BATON_PROTOCOL)).init(initOf(7))).toMatchObject({ code: "EXPIRED" });
    expect(rig.sidecar.count("start")).toBe(2);
  });

  it("never spawns on an interactive session's id, live or ended", async () => {
    const rig = await Rig.started(evicting);
    expect(await (await rig.socket()).init()).toMatchObject({ code: "INVALID_STATE" });
    await rig.session.stop();
    expect(await (await rig.socket()).init()).toMatchObject({ code: "INVALID_STATE" });
    expect(await (await rig.socket()).init(rig.holder())).toMatchObject({ code: "EXPIRED" });
    expect(rig.sidecar.count("start")).toBe(1);
  });

  it("loses and repeats no output across a link drop, and keeps the socket", async () => {
    const rig = await Rig.create(evicting);
    const { sidecar } = rig;
    const socket = await rig.attach({}, BATON_PROTOCOL);
    sidecar.print("one ");
    await socket.shows("one ");
    await rig.step();
    sidecar.reachable = false;
    sidecar.cut();
    expect(await socket.next("sidecar")).toMatchObject({ online: false });
    sidecar.print("two ");
    await rig.step();
    await sidecar.dial();
    expect(await socket.next("sidecar")).toMatchObject({ online: true });
    sidecar.print("three");
    await socket.shows("three");
    expect(socket.output).toBe("one two three");
  });

  it("closes every socket of a revoked token, releases its claim and leaves the others", async () => {
    const rig = await Rig.started(evicting);
    const leaked = await rig.sandbox.mint({ sessionId: rig.session.sessionId });
    const control = await rig.session.takeOver(1, leaked.token);
    const sockets = [
      await rig.attach(rig.holder(control), TANGLE_PROTOCOL, leaked.token),
      await rig.attach({ observe: true }, BATON_PROTOCOL, leaked.token),
    ];
    const bystander = await rig.attach({ observe: true }, BATON_PROTOCOL);
    const answer = await ok(rig.sandbox.call("POST", "/revocations", { json: { tokenId: leaked.tokenId } }));
    expect(answer).toMatchObject({ complete: true });
    expect(await Promise.all(sockets.map(({ closed }) => closed))).toEqual([1008, CLOSE.giveUp]);
    for (const socket of sockets) expect(await socket.next("error")).toMatchObject({ code: "TOKEN_REVOKED" });
    expect((await rig.session.validate(control)).status).toBe(409);
    expect(await outcome(rig.session.call("GET", "", undefined, leaked.token))).toBe("401 TOKEN_REVOKED");
    rig.sidecar.print("still here");
    await bystander.shows("still here");
  });
});

it("serves the frames that came right behind an init, although the socket then closes at once", async () => {
  const rig = await Rig.started();
  const socket = await rig.socket(BATON_PROTOCOL);
  socket.send({ type: "init", cols: 80, rows: 24, take: { operationId: "take-1", holderId: "phone" } });
  socket.type("bye");
  socket.send({ type: "release" });
  socket.socket.close(1000);
  await expect.poll(() => rig.sidecar.last("fence")).toMatchObject({ generation: 2, open: false });
  expect(rig.sidecar.typed).toBe("bye");
  const visits = async (): Promise<string[]> =>
    (await rig.sandbox.events()).flatMap(({ type }) => (type.startsWith("viewer.") ? type : []));
  await expect.poll(visits).toEqual(["viewer.attach", "viewer.detach"]);
});

describe("the handshake", () => {
  it("selects the marker in either order, and never echoes the credential", async () => {
    const rig = await Rig.create();
    const bearer = bearerProtocol(await rig.token());
    for (const offer of [
      [bearer, TANGLE_PROTOCOL],
      [TANGLE_PROTOCOL, bearer],
    ]) {
      const response = await rig.upgrade(...offer);
      expect(response.headers.get("sec-websocket-protocol")).toBe(TANGLE_PROTOCOL);
      expect(await outcome(response)).toBe("101");
    }
    expect(await outcome(rig.upgrade(bearer))).toBe("400 VALIDATION_ERROR");
    expect(await outcome(rig.upgrade(`${bearer}=`, TANGLE_PROTOCOL))).toBe("401 UNAUTHORIZED");
    expect(await outcome(rig.upgrade(bearerProtocol(await rig.token({ sessionId: "other" })), TANGLE_PROTOCOL))).toBe(
      "403 FORBIDDEN",
    );
  });

  it("refuses a baton.v1 credential on the socket, with a code that says what to do", async () => {
    const rig = await Rig.create();
    const token = await rig.token({ ttlMinutes: 1 });
    expect(await (await rig.socket(BATON_PROTOCOL, "nonsense")).closed).toBe(CLOSE.giveUp);
    vi.setSystemTime(Date.now() + 2 * MINUTE_MS);
    expect(await (await rig.socket(BATON_PROTOCOL, token)).closed).toBe(CLOSE.refreshToken);
  });
});

describe("bad frames", () => {
  it.each([
    ["{", "not valid JSON"],
    ['{"type":"input","data":"x"}', "first frame"],
    ['{"type":"init","cols":0,"rows":24}', "cols"],
    [`{"type":"init","cols":80,"rows":24,"incarnationId":"${"6f1c2d34-8a5b-4c7d-9e0f-1a2b3c4d5e6f"}"}`, "together"],
  ])("fails an init of %s", async (text, named) => {
    const rig = await Rig.create();
    const socket = await rig.socket();
    socket.socket.send(text);
    expect(await socket.next("error")).toMatchObject({ code: "INIT_FAILED", message: expect.stringContaining(named) });
    expect(await socket.closed).toBe(1008);
    expect(rig.sidecar.actions).toEqual([]);
  });

  it("answers a later one with an error, and goes on", async () => {
    const rig = await Rig.create();
    const socket = await rig.attach({});
    const texts = [
      "[",
      '{"type":"dance"}',
      '{"type":"resize","cols":-1,"rows":1e9}',
      JSON.stringify({ type: "input", data: "x".repeat(131_073) }),
    ];
    for (const data of [...texts, new Uint8Array(8)]) {
      socket.socket.send(data);
      expect(await socket.next("error")).toMatchObject({ code: "VALIDATION_ERROR" });
    }
    socket.type("x".repeat(2 ** 20));
    expect(await socket.next("error")).toMatchObject({ code: "PAYLOAD_TOO_LARGE" });
    socket.type("fine");
    await expect.poll(() => rig.sidecar.typed).toBe("fine");
  });
});

describe("time", () => {
  it("ends a plain terminal that has had no socket for its detach timeout", async () => {
    const rig = await Rig.create();
    const socket = await rig.attach({ detachTimeoutMs: 200 }, BATON_PROTOCOL);
    await runDurableObjectAlarm(rig.stub);
    await socket.settled();
    expect(rig.sidecar.count("stop")).toBe(0);
    socket.socket.close(1000);
    await rig.sidecar.received("stop");
  });

  it("keeps a socket past its token's expiry, but for no more than 12 hours", async () => {
    const rig = await Rig.create();
    const socket = await rig.attach({}, BATON_PROTOCOL);
    const openedAtMs = Date.now();
    vi.setSystemTime(openedAtMs + 12 * HOUR_MS);
    await runDurableObjectAlarm(rig.stub);
    await socket.settled();
    vi.setSystemTime(openedAtMs + 12 * HOUR_MS + 6 * MINUTE_MS);
    await runDurableObjectAlarm(rig.stub);
    expect(await socket.closed).toBe(CLOSE.refreshToken);
  });

  it("extends a lease on renew", async () => {
    const rig = await Rig.started();
    const socket = await rig.attach(
      { take: { operationId: "t", holderId: "phone", leaseSeconds: 20 } },
      BATON_PROTOCOL,
    );
    const takenAtMs = Date.now();
    vi.setSystemTime(takenAtMs + 15_000);
    socket.send({ type: "renew" });
    const { control } = await socket.next("renewed");
    vi.setSystemTime(takenAtMs + 30_000);
    expect((await rig.session.validate(control)).status).toBe(200);
    vi.setSystemTime(takenAtMs + 36_000);
    socket.type("late");
    expect(await socket.next("role")).toMatchObject({ role: "observer", reason: "expired" });
    expect(rig.sidecar.typed).toBe("");
  });

  it("takes a newer token only for the same subject and access", async () => {
    const rig = await Rig.started();
    const socket = await rig.attach(
      { observe: true },
      BATON_PROTOCOL,
      await rig.token({ subject: "ana", access: "read-only" }),
    );
    for (const fields of [{ subject: "ana" }, { subject: "ben", access: "read-only" as const }]) {
      socket.send({ type: "token", token: await rig.token(fields) });
      expect(await socket.next("error")).toMatchObject({ code: "FORBIDDEN" });
    }
    const fresh = await rig.sandbox.mint({ sessionId: rig.session.sessionId, subject: "ana", access: "read-only" });
    socket.send({ type: "token", token: fresh.token });
    expect(await socket.next("refreshed")).toMatchObject({ expiresAt: fresh.expiresAt });
    await rig.sandbox.call("POST", "/revocations", { json: { tokenId: fresh.tokenId } });
    expect(await socket.closed).toBe(CLOSE.giveUp);
  });
});
