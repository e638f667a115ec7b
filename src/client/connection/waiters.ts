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
    const abort = (): void => waiter.reject(signal?.reason);
    signal?.addEventListener("abort", abort);
    try {
      await new Promise<void>((resolve, reject) => this.#waiting.add(Object.assign(waiter, { resolve, reject })));
    } finally {
      this.#waiting.delete(waiter);
      signal?.removeEventListener("abort", abort);
    }
  }

  check(): void {
    for (const waiter of this.#waiting) if (waiter.isMet()) waiter.resolve();
  }

  end(reason: unknown): void {
    this.#ended = { reason };
    for (const waiter of this.#waiting) waiter.reject(reason);
  }
}
