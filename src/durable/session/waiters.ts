/** Lets a handler wait for something that another handler will bring about. */
export class Waiters {
  readonly #checks = new Set<() => void>();

  /** Whether `condition` came to hold in time. It may no longer hold when the caller resumes. */
  until(condition: () => boolean, timeoutMs: number): Promise<boolean> {
    if (condition()) return Promise.resolve(true);
    if (timeoutMs <= 0) return Promise.resolve(false);
    return new Promise((resolve) => {
      const finish = (held: boolean): void => {
        clearTimeout(timer);
        this.#checks.delete(check);
        resolve(held);
      };
      const check = (): void => {
        if (condition()) finish(true);
      };
      const timer = setTimeout(finish, timeoutMs, false);
      this.#checks.add(check);
    });
  }

  notify(): void {
    for (const check of this.#checks) check();
  }
}
