/** Beyond this many, the oldest value that no terminal holds is forgotten. */
const KEPT_MAX = 4096;

/** The values that must not be shown. One stays known for a while after its launch, since a file may still hold it. */
export class Secrets {
  /** A new array whenever it changes. */
  values: readonly string[] = [];
  readonly #holders = new Map<string, number>();

  /** Gives the function that lets them go. */
  hold(given: (string | undefined)[]): () => void {
    const values = given.flatMap((value) => value || []);
    const grows = values.some((value) => !this.#holders.has(value));
    this.#count(values, 1);
    if (grows) {
      for (const [value, holders] of this.#holders) {
        if (this.#holders.size > KEPT_MAX && holders === 0) this.#holders.delete(value);
      }
      this.values = [...this.#holders.keys()];
    }
    return () => this.#count(values.splice(0), -1);
  }

  #count(values: string[], change: number): void {
    for (const value of values) this.#holders.set(value, (this.#holders.get(value) ?? 0) + change);
  }
}
