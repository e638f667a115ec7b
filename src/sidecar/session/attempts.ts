import { BatonError } from "../../protocol/errors.ts";
import type { Outcome, SessionUp } from "../../protocol/session-link.ts";

/** As many as a `hello` can list. */
const UNSETTLED_MAX = 10_000;

/** Runs each numbered attempt once, and keeps its outcome until the Session object has stored it. */
export class Attempts {
  readonly #send: (message: SessionUp) => void;
  readonly #failed: (error: unknown) => void;
  /** No outcome means that it is still running. */
  readonly #outcomes = new Map<number, Outcome | undefined>();

  constructor(send: (message: SessionUp) => void, failed: (error: unknown) => void) {
    this.#send = send;
    this.#failed = failed;
  }

  get unsettled(): number[] {
    return [...this.#outcomes.keys()];
  }

  get count(): number {
    return this.#outcomes.size;
  }

  /** `work` begins before this returns, so attempts keep their order among themselves and with other input. */
  async run(attempt: number, work: () => unknown): Promise<void> {
    if (this.#outcomes.has(attempt)) return this.#report(attempt);
    if (this.#outcomes.size >= UNSETTLED_MAX) {
      const error = { code: "NOT_READY", message: "This session has too many operations in flight." } as const;
      return this.#send({ type: "outcome", attempt, outcome: { ok: false, error } });
    }
    this.#outcomes.set(attempt, undefined);
    let outcome: Outcome;
    try {
      outcome = { ok: true, value: await work() };
    } catch (error) {
      if (!(error instanceof BatonError)) this.#failed(error);
      const internal = { code: "INTERNAL_ERROR", message: "The sidecar failed. See its log." } as const;
      outcome = { ok: false, error: error instanceof BatonError ? error.failure : internal };
    }
    this.#outcomes.set(attempt, outcome);
    this.#report(attempt);
  }

  settle(attempt: number): void {
    if (this.#outcomes.get(attempt)) this.#outcomes.delete(attempt);
  }

  reportAll(): void {
    for (const attempt of this.#outcomes.keys()) this.#report(attempt);
  }

  #report(attempt: number): void {
    const outcome = this.#outcomes.get(attempt);
    if (outcome) this.#send({ type: "outcome", attempt, outcome });
  }
}
