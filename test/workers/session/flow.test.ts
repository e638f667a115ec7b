import { describe, expect, it } from "vitest";
import { KIB, MIB } from "../../../src/protocol/limits.ts";
import { BATON_PROTOCOL } from "../../../src/protocol/terminal-socket.ts";
import { EVICTIONS, Rig } from "./rig.ts";
import { REPAINT } from "./scripted-sidecar.ts";

const FRAME = "x".repeat(64 * KIB);

describe.each(EVICTIONS)("flow control, %s", (_, evicting) => {
  it("tells the sidecar how far the pacer has drawn, counting no repaint as output", async () => {
    const rig = await Rig.started(evicting);
    const { sidecar } = rig;
    sidecar.print("0123456789");
    const pacer = await rig.attach(rig.holder(), BATON_PROTOCOL);
    expect(await pacer.next("sync")).toMatchObject({ offset: 10, repaintBytes: REPAINT.length });
    sidecar.print("abcdef");
    await pacer.shows("abcdef");
    await rig.step();
    pacer.send({ type: "ack", bytes: REPAINT.length + 4 });
    await expect.poll(() => sidecar.last("drawn")).toEqual({ type: "drawn", offset: 14, pacer: expect.any(Number) });
  });

  it("makes whoever typed last the pacer of a plain terminal", async () => {
    const rig = await Rig.create(evicting);
    const { sidecar } = rig;
    const first = await rig.attach({}, BATON_PROTOCOL);
    const second = await rig.attach({}, BATON_PROTOCOL);
    await second.shows(REPAINT);
    for (const typist of [first, second]) {
      typist.type("x");
      await expect
        .poll(() => sidecar.last("drawn")?.pacer)
        .toSatisfy((pacer) => pacer === sidecar.inputs.at(-1)?.writer);
      await typist.settled();
    }
    expect(new Set(sidecar.inputs.map(({ writer }) => writer)).size).toBe(2);
  });

  it("skips an observer that falls behind, and repaints it when it has caught up", async () => {
    const rig = await Rig.create(evicting);
    const pacer = await rig.attach({}, BATON_PROTOCOL);
    const observer = await rig.attach({ observe: true }, BATON_PROTOCOL);
    for (let frames = 1; frames <= 48; frames++) {
      rig.sidecar.print(FRAME);
      await expect.poll(() => pacer.receivedBytes, { interval: 1 }).toBe(frames * FRAME.length);
      pacer.send({ type: "ack", bytes: pacer.receivedBytes });
    }
    await observer.settled();
    expect(observer.receivedBytes).toBeGreaterThan(MIB);
    expect(observer.receivedBytes).toBeLessThan(2_000_000);
    await observer.next("sync");
    await rig.step();
    observer.send({ type: "ack", bytes: observer.receivedBytes });
    expect(await observer.next("sync")).toMatchObject({ offset: 48 * FRAME.length, repaintBytes: REPAINT.length });
    rig.sidecar.print("end");
    await observer.shows(`${REPAINT}end`);
  });

  it("lets the process run free of a stalled pacer until that one draws again", async () => {
    const rig = await Rig.create(evicting);
    const { sidecar } = rig;
    const pacer = await rig.attach({}, BATON_PROTOCOL);
    sidecar.print(FRAME);
    await pacer.shows(FRAME);
    await rig.step();
    sidecar.send({ type: "stalled" });
    await expect.poll(() => sidecar.last("drawn")).toEqual({ type: "drawn", offset: FRAME.length });
    await rig.step();
    pacer.send({ type: "ack", bytes: FRAME.length });
    await expect.poll(() => sidecar.last("drawn")?.pacer).toBeDefined();
  });

  it("stops the output when the last viewer leaves", async () => {
    const rig = await Rig.create(evicting);
    (await rig.attach({})).socket.close(1000);
    await expect.poll(() => rig.sidecar.last("unwatch")).toEqual({ type: "unwatch", hold: false });
  });

  it("repaints every viewer with one request after the sidecar skipped", async () => {
    const rig = await Rig.create(evicting);
    const viewers = [await rig.attach({}), await rig.attach({}), await rig.attach({})];
    const syncs = (): number => rig.sidecar.messages.filter(({ type }) => type === "sync").length;
    await expect.poll(syncs).toBe(3);
    await viewers[2]?.shows(REPAINT);
    rig.sidecar.send({ type: "skipped" });
    await expect
      .poll(() => viewers.map(({ output }) => output))
      .toEqual([REPAINT, REPAINT + REPAINT, REPAINT + REPAINT]);
    expect(syncs()).toBe(4);
  });
});
