import { MINUTE_MS, SECOND_MS } from "../protocol/limits.ts";

/** An object's one alarm, shared by all of its jobs. Whenever it rings, each job asks again for its next time. */
export class Alarm {
  readonly #storage: DurableObjectStorage;
  #atMs: number;

  constructor(storage: DurableObjectStorage, atMs: number | null) {
    this.#storage = storage;
    this.#atMs = atMs ?? Number.POSITIVE_INFINITY;
  }

  ringBy(atMs: number | undefined, options?: DurableObjectSetAlarmOptions): void {
    if (atMs === undefined || atMs >= this.#atMs) return;
    this.#atMs = atMs;
    // By default the output gate holds every answer until this is stored.
    void this.#storage.setAlarm(atMs, options);
  }

  rang(): void {
    this.#atMs = Number.POSITIVE_INFINITY;
  }
}

export const retryDelayMs = (failures: number): number => Math.min(2 * SECOND_MS * 2 ** failures, 5 * MINUTE_MS);
