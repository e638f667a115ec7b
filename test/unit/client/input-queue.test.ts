import * as fc from "fast-check";
import { expect, it } from "vitest";
import { InputQueue, type LostInput } from "../../../src/client/connection/input-queue.ts";

const MAX_AGE_MS = 1000;

/** A queue, a socket that can lose what is on it in either direction, and a sidecar that types only the next number. */
class World {
  nowMs = 0;
  seq = 0;
  readonly typed: string[] = [];
  readonly lost: LostInput[] = [];
  private wire: { seq: number; data: string }[] = [];
  private connected = false;
  readonly queue = new InputQueue(
    1,
    MAX_AGE_MS,
    (frame) => this.wire.push(frame as { seq: number; data: string }),
    (lost) => this.lost.push(lost),
  );

  deliver(count = 1): void {
    for (const { seq, data } of this.wire.splice(0, count)) {
      if (seq !== this.seq + 1) continue;
      this.seq = seq;
      if (data) this.typed.push(data);
    }
  }

  acknowledge(): void {
    if (this.connected) this.queue.typed(this.seq);
  }

  cut(): void {
    this.wire = [];
    this.connected = false;
    this.queue.hold();
  }

  reconnect(): void {
    this.cut();
    this.connected = true;
    this.queue.resend(this.seq, this.nowMs);
  }
}

it("types each input once and in order, or reports it, whatever is cut when", async () => {
  const steps = fc.array(
    fc.constantFrom("write", "write", "deliver", "acknowledge", "cut", "reconnect", "wait", "displace"),
    {
      maxLength: 80,
      size: "max",
    },
  );
  const property = fc.property(steps, (script) => {
    const world = new World();
    const written: string[] = [];
    for (const step of script) {
      if (step === "write") world.queue.push(String(written.push(String(written.length + 1))), world.nowMs);
      else if (step === "wait") world.nowMs += 0.6 * MAX_AGE_MS;
      else if (step === "displace") {
        world.cut();
        world.queue.abandon("no-control");
      } else world[step]();
    }
    world.reconnect();
    world.queue.push("last", world.nowMs);
    world.deliver(Number.POSITIVE_INFINITY);

    const reported = world.lost.flatMap(({ data }) => data);
    const surelyLost = world.lost.flatMap(({ data, maybeTyped }) => (maybeTyped ? [] : data));
    expect(world.typed).toEqual([...written.filter((word) => world.typed.includes(word)), "last"]);
    expect(written.filter((word) => !world.typed.includes(word) && !reported.includes(word))).toEqual([]);
    expect(world.typed.filter((word) => surelyLost.includes(word))).toEqual([]);
  });
  await fc.assert(property, { numRuns: 1000 });
});

it("drops the fresh end of a command whose beginning is too old", () => {
  const world = new World();
  world.queue.push("echo ", 0);
  world.nowMs = MAX_AGE_MS + 1;
  world.queue.push("reboot\r", world.nowMs);
  world.reconnect();
  world.deliver(2);
  expect([world.typed, world.seq]).toEqual([[], 2]);
  expect(world.lost).toEqual([{ reason: "too-old", data: ["echo ", "reboot\r"], maybeTyped: false }]);
});

it("never cuts a paste inside a character", () => {
  const world = new World();
  const paste = `a${"😀".repeat(20_000)}`;
  world.reconnect();
  world.queue.push(paste, 0);
  world.deliver(Number.POSITIVE_INFINITY);
  expect(world.typed.map((piece) => piece.isWellFormed())).toEqual([true, true, true]);
  expect(world.typed.join("")).toBe(paste);
});
