/** Work that runs once, soon, however often it is asked for. A pending one keeps the object in memory. */
export class Later {
  readonly #work: () => void;
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(work: () => void) {
    this.#work = work;
  }

  get pending(): boolean {
    return this.#timer !== undefined;
  }

  request(delayMs: number): void {
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      this.#work();
    }, delayMs);
  }

  /** Does now what is pending. */
  hurry(): void {
    if (!this.pending) return;
    this.cancel();
    this.#work();
  }

  cancel(): void {
    if (this.#timer !== undefined) clearTimeout(this.#timer);
    this.#timer = undefined;
  }
}
