import type { Control } from "../../protocol/interactive.ts";
import { MINUTE_MS } from "../../protocol/limits.ts";
import type { InitFrame, Take } from "../../protocol/terminal-frames.ts";

/** A lease this short may be nearly spent by the time a socket is back, so it is renewed at once. */
const SHORT_LEASE_MS = 10 * MINUTE_MS;
const RENEWALS_PER_LEASE = 3;

/** A connection's claim, across sockets: what it holds, what it has asked for, and when to renew. */
export class Lease {
  control?: Control;
  /** Asked for and not yet answered. Its operation id makes it safe to send on the next socket. */
  take?: Take;
  /** Whether the connection took `control` itself, and so gives it up when it closes. */
  taken = false;
  readonly #renew: () => void;
  #timer?: ReturnType<typeof setInterval>;

  constructor(control: Control | undefined, renew: () => void) {
    this.control = control;
    this.#renew = renew;
  }

  /** How a new socket introduces itself. Only an unanswered request ever takes control. */
  initFields(incarnationId: string | undefined, observe: boolean): Partial<InitFrame> {
    if (this.take) return { take: this.take };
    if (this.control) return { incarnationId, control: this.control, observe: true };
    return observe ? { observe } : {};
  }

  granted(control: Control, leaseMs: number | undefined): void {
    const isNew = control.generation !== this.control?.generation;
    if (isNew) this.taken = true;
    this.control = control;
    this.take = undefined;
    this.pause();
    if (leaseMs === undefined) return;
    if (!isNew && leaseMs <= SHORT_LEASE_MS) this.#renew();
    this.#timer = setInterval(this.#renew, leaseMs / RENEWALS_PER_LEASE);
  }

  lost(): void {
    this.control = undefined;
    this.taken = false;
    this.pause();
  }

  pause(): void {
    clearInterval(this.#timer);
  }
}
