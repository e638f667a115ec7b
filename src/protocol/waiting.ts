/** Waits for a promise, but gives `undefined` after a time. It leaves no timer behind to keep an object awake. */
export async function within<Value>(limitMs: number, promise: Promise<Value>): Promise<Value | undefined> {
  const late = Promise.withResolvers<undefined>();
  const timer = setTimeout(() => late.resolve(undefined), limitMs);
  try {
    return await Promise.race([promise, late.promise]);
  } finally {
    clearTimeout(timer);
  }
}

/** Lets handlers wait for a condition that another handler brings about. */
export class Signal {
  readonly #checks = new Set<() => void>();

  async until(limitMs: number, holds: () => boolean): Promise<boolean> {
    if (holds()) return true;
    const { promise, resolve } = Promise.withResolvers<true>();
    const check = (): void => {
      if (holds()) resolve(true);
    };
    this.#checks.add(check);
    const held = await within(limitMs, promise);
    this.#checks.delete(check);
    return held ?? false;
  }

  notify(): void {
    for (const check of this.#checks) check();
  }
}
