import type { Caller } from "../../../protocol/caller.ts";
import { MINUTE_MS, SECOND_MS } from "../../../protocol/limits.ts";
import type { Core } from "../core.ts";
import { Later } from "../later.ts";
import type { Seated } from "./viewer.ts";

const STORAGE_KEY = "typing:1";
const PAUSE_MS = 3 * SECOND_MS;
const STRETCH_MAX_MS = MINUTE_MS;

type Stretch = {
  caller: Caller;
  generation: number;
  startedAtMs: number;
  lastAtMs: number;
  frames: number;
  bytes: number;
  fromOffset?: number;
};

const offsetOf = ({ record: { seat } }: Seated): number | undefined =>
  seat.feed.state === "live" ? seat.feed.offset : undefined;

/** Records who typed, how much and where in the output: one event per stretch of typing, and never its content. */
export class Typing {
  readonly #core: Core;
  readonly #stretches = new Map<Seated, Stretch>();
  readonly #sweeping = new Later(() => this.#sweep());

  constructor(core: Core) {
    this.#core = core;
  }

  get open(): boolean {
    return this.#stretches.size > 0;
  }

  note(viewer: Seated, bytes: number): void {
    const nowMs = Date.now();
    const stretch = this.#stretches.get(viewer);
    if (stretch) {
      stretch.lastAtMs = nowMs;
      stretch.frames++;
      stretch.bytes += bytes;
      return;
    }
    const { caller, seat } = viewer.record;
    const fromOffset = offsetOf(viewer);
    this.#stretches.set(viewer, {
      caller,
      generation: seat.generation,
      startedAtMs: nowMs,
      lastAtMs: nowMs,
      frames: 1,
      bytes,
      fromOffset,
    });
    // Stored now in case the object is evicted, but unconfirmed, so that the keystroke does not wait for replicas.
    this.#store();
    this.#core.arm({ allowUnconfirmed: true });
    this.#sweeping.request(PAUSE_MS);
  }

  end(viewer: Seated): void {
    const stretch = this.#stretches.get(viewer);
    if (!stretch) return;
    this.#stretches.delete(viewer);
    this.#log(stretch, { toOffset: offsetOf(viewer) });
    this.#store();
    if (!this.open) this.#sweeping.cancel();
  }

  endAll(): void {
    for (const viewer of this.#stretches.keys()) this.end(viewer);
  }

  /** Records the stretches that an evicted instance left open, with the counts that it had stored. */
  recover(): void {
    const left = this.#core.storage.kv.get<Stretch[]>(STORAGE_KEY);
    if (!left?.length) return;
    for (const stretch of left) this.#log(stretch, { partial: true });
    this.#store();
  }

  #log({ caller, startedAtMs, lastAtMs, ...counts }: Stretch, rest: { toOffset?: number; partial?: boolean }): void {
    this.#core.log("input.typed", caller, { ...counts, ...rest, durationMs: lastAtMs - startedAtMs }, startedAtMs);
  }

  #store(): void {
    void this.#core.storage.put(STORAGE_KEY, [...this.#stretches.values()], { allowUnconfirmed: true });
  }

  #sweep(): void {
    const nowMs = Date.now();
    let nextMs = Number.POSITIVE_INFINITY;
    for (const [viewer, { lastAtMs, startedAtMs }] of this.#stretches) {
      const dueMs = Math.min(lastAtMs + PAUSE_MS, startedAtMs + STRETCH_MAX_MS);
      if (dueMs <= nowMs) this.end(viewer);
      else nextMs = Math.min(nextMs, dueMs);
    }
    if (this.open) this.#sweeping.request(nextMs - nowMs);
  }
}
