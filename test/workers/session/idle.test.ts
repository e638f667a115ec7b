import { evictDurableObject, runInDurableObject } from "cloudflare:test";
import { afterEach, expect, it, vi } from "vitest";
import { Session } from "../../../src/durable/session/session.ts";
import { MINUTE_MS } from "../../../src/protocol/limits.ts";
import { BATON_PROTOCOL, PING } from "../../../src/protocol/terminal-socket.ts";
import { Rig } from "./rig.ts";

afterEach(() => {
  vi.restoreAllMocks();
});

/** SQLite's own count of rows changed, which takes in the key-value API too. */
const rowsWritten = (rig: Rig): Promise<number> =>
  runInDurableObject(
    rig.stub,
    (_, { storage }) => storage.sql.exec<{ rows: number }>("SELECT total_changes() AS rows").one().rows,
  );

const alarmOf = (rig: Rig): Promise<number | null> =>
  runInDurableObject(rig.stub, (_, { storage }) => storage.getAlarm());

it("hibernates when idle with its sockets open, runs no handler and writes no row, and wakes correctly", async () => {
  const rig = await Rig.started();
  const holder = await rig.attach(rig.holder(), BATON_PROTOCOL);
  const observer = await rig.attach({ observe: true }, BATON_PROTOCOL);
  // Once the last report is confirmed, nothing is due until the lease ends.
  await expect.poll(() => alarmOf(rig)).toBeGreaterThan(Date.now() + 60 * MINUTE_MS);
  // This waits for every timer and request, so it would fail for an object that kept itself awake.
  await evictDurableObject(rig.stub);

  const handlers = (["webSocketMessage", "webSocketClose", "alarm", "fetch"] as const).map((name) =>
    vi.spyOn(Session.prototype, name),
  );
  const before = await rowsWritten(rig);
  for (let beat = 0; beat < 20; beat++) {
    for (const viewer of [holder, observer]) {
      viewer.socket.send(PING);
      await viewer.next("pong");
    }
  }
  expect(await rowsWritten(rig)).toBe(before);
  expect(handlers.map(({ mock }) => mock.calls.length)).toEqual([0, 0, 0, 0]);

  await evictDurableObject(rig.stub);
  holder.type("a");
  rig.sidecar.print("echo");
  await Promise.all([holder.shows("echo"), observer.shows("echo"), expect.poll(() => rig.sidecar.typed).toBe("a")]);
  expect(handlers[0]).toHaveBeenCalled();
});

it("writes no row per frame while busy", async () => {
  const rig = await Rig.started();
  const holder = await rig.attach(rig.holder(), BATON_PROTOCOL);
  await rig.attach({ observe: true }, BATON_PROTOCOL);
  const before = await rowsWritten(rig);
  const frames = 1000;
  for (let frame = 1; frame <= frames; frame++) {
    holder.type("k");
    holder.send({ type: "ack", bytes: holder.receivedBytes });
    rig.sidecar.print("k");
    if (frame % 50 === 0) await holder.shows("k".repeat(frame));
  }
  await expect.poll(() => rig.sidecar.inputs.length).toBe(frames);
  const rows = (await rowsWritten(rig)) - before;
  // The stretch of typing is recorded, once.
  expect(rows).toBeGreaterThan(0);
  expect(rows).toBeLessThan(10);
});

it("records a stretch of typing that a crash cut short", async () => {
  const rig = await Rig.create();
  (await rig.attach({}, BATON_PROTOCOL, await rig.token({ subject: "ana" }))).type("hunter2");
  await expect.poll(() => rig.sidecar.typed).toBe("hunter2");
  await runInDurableObject(rig.stub, (_, { storage }) => storage.sync());
  await rig.crash();
  const typed = async (): Promise<unknown[]> =>
    (await rig.sandbox.events()).filter(({ type }) => type === "input.typed");
  await expect.poll(typed).toMatchObject([{ subject: "ana", data: { bytes: 7, partial: true } }]);
  expect(JSON.stringify(await rig.sandbox.events())).not.toContain("hunter2");
});
