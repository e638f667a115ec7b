import { abortable } from "../abort.ts";

type Waiter = { isMet(): boolean; resolve(): void; reject(reason: unknown): void };

/** Promises that wait for a condition, which their owner checks whenever it may have changed. */
export class Waiters {
  readonly #waiting = new Set<Waiter>();
  #ended?: { reason: unknown };

  async add(isMet: () => boolean, signal?: AbortSignal): Promise<void> {
    signal?.throwIfAborted();
    if (isMet()) return;
    if (this.#ended) throw this.#ended.reason;
    const waiter = { isMet } as Waiter;
    const met = new Promise<void>((resolve, reject) => this.#waiting.add(Object.assign(waiter, { resolve, reject })));
    await abortable(met, signal).finally(() => this.#waiting.delete(waiter));
  }

  check(): void {
    for (const waiter of this.#waiting) {
      try {
        if (!waiter.isMet()) continue;
        waiter.resolve();
      } catch (error) {
        // The condition is a caller's, and this runs in a socket's handler, where a throw would end the program.
        waiter.reject(error);
      }
      this.#waiting.delete(waiter);
    }
  }

  end(reason: unknown): void {
    this.#ended = { reason };
    for (const waiter of this.#waiting) waiter.reject(reason);
  }
}
