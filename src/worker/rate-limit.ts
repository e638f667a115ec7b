/** How much may be spent at once: what this many seconds allow. */
const BURST_SECONDS = 2;

/** A token bucket. */
export class RateLimit {
  readonly #perSecond: number;
  #spent = 0;
  #atMs = 0;

  constructor(perSecond: number) {
    this.#perSecond = perSecond;
  }

  take(nowMs: number): boolean {
    this.#spent = Math.max(0, this.#spent - (Math.max(0, nowMs - this.#atMs) * this.#perSecond) / 1000);
    this.#atMs = nowMs;
    if (this.#spent + 1 > this.#perSecond * BURST_SECONDS) return false;
    this.#spent++;
    return true;
  }
}
