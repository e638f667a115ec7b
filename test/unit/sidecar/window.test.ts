import { describe, expect, it } from "vitest";
import { ACK_EVERY_BYTES, KIB, WINDOW_MAX_BYTES } from "../../../src/protocol/limits.ts";
import { PacerWindow } from "../../../src/sidecar/terminal/window.ts";

type Path = { megabytesPerSecond: number; roundTripMs: number };
const TICK_MS = 0.25;

/** A flood through a bottleneck, on a clock of our own. */
class Simulation {
  #nowMs = 0;
  #sent = 0;
  #freeAtMs = 0;
  #drawn = 0;
  #acks: { atMs: number; offset: number }[] = [];
  readonly window = new PacerWindow(0, () => this.#nowMs);

  run({ megabytesPerSecond, roundTripMs }: Path, forMs: number): { megabytesPerSecond: number; worstQueueMs: number } {
    const drawnBefore = this.#drawn;
    let worstQueueMs = 0;
    for (const endMs = this.#nowMs + forMs; this.#nowMs < endMs; this.#nowMs += TICK_MS) {
      while (this.#acks[0] && this.#acks[0].atMs <= this.#nowMs) {
        this.#drawn = this.#acks.shift()?.offset ?? 0;
        this.window.drew(this.#drawn);
      }
      while (this.#sent < this.window.limit) {
        const bytes = Math.max(ACK_EVERY_BYTES, Math.min(64 * KIB, Math.floor(this.window.bytes / 4)));
        this.#sent += bytes;
        this.window.sent(this.#sent);
        this.#freeAtMs = Math.max(this.#freeAtMs, this.#nowMs) + bytes / (megabytesPerSecond * 1000);
        this.#acks.push({ atMs: this.#freeAtMs + roundTripMs, offset: this.#sent });
      }
      expect(this.#sent - this.#drawn <= WINDOW_MAX_BYTES).toBe(true);
      worstQueueMs = Math.max(worstQueueMs, this.#freeAtMs - this.#nowMs);
    }
    return { megabytesPerSecond: (this.#drawn - drawnBefore) / forMs / 1000, worstQueueMs };
  }
}

describe("a pacer's window", () => {
  it("keeps a client that draws 1 MB/s busy, with under 100 ms of output waiting", () => {
    const result = new Simulation().run({ megabytesPerSecond: 1, roundTripMs: 1 }, 10_000);
    expect(result.megabytesPerSecond).toBeGreaterThan(0.98);
    expect(result.worstQueueMs).toBeLessThan(100);
  });

  it("carries over 10 MB/s at 80 ms of round trip, counting from the first byte", () => {
    const result = new Simulation().run({ megabytesPerSecond: 100, roundTripMs: 80 }, 1500);
    expect(result.megabytesPerSecond).toBeGreaterThan(10);
  });

  it("shrinks when the pacer slows", () => {
    const simulation = new Simulation();
    simulation.run({ megabytesPerSecond: 50, roundTripMs: 1 }, 500);
    simulation.run({ megabytesPerSecond: 1, roundTripMs: 1 }, 3000);
    expect(simulation.run({ megabytesPerSecond: 1, roundTripMs: 1 }, 1000).worstQueueMs).toBeLessThan(100);
  });

  it("recovers when the path grows longer", () => {
    const simulation = new Simulation();
    simulation.run({ megabytesPerSecond: 5, roundTripMs: 1 }, 500);
    simulation.run({ megabytesPerSecond: 5, roundTripMs: 100 }, 4000);
    expect(simulation.run({ megabytesPerSecond: 5, roundTripMs: 100 }, 1000).megabytesPerSecond).toBeGreaterThan(4.5);
  });

  it("is not changed by typing", () => {
    let nowMs = 0;
    const window = new PacerWindow(0, () => nowMs);
    const before = window.bytes;
    for (let key = 1; key <= 100; key++) {
      window.sent(key);
      nowMs += 25;
      window.drew(key);
    }
    expect(window.bytes).toBe(before);
  });
});
