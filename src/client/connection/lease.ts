import type { Control } from "../../protocol/interactive.ts";
import { MINUTE_MS } from "../../protocol/limits.ts";
import type { InitFrame, Take } from "../../protocol/terminal-frames.ts";
import { randomId } from "../ids.ts";
import type { Link } from "./link.ts";
import type { AttachOptions, Endpoint } from "./options.ts";

export const PERSON_LEASE_SECONDS = 60;
/** A lease this short may be nearly spent by the time a socket is back, so it is renewed at once. */
const SHORT_LEASE_MS = 10 * MINUTE_MS;
const RENEWALS_PER_LEASE = 3;

/** A connection's claim, across sockets: what it holds, what it has asked for, and when to renew. */
export class Lease {
  control?: Control;
  /** Asked for and not yet answered. Its operation id makes it safe to send on the next socket. */
  take?: Take;
  readonly #link: Link;
  readonly #releaseByHttp: Endpoint["release"];
  readonly #options: AttachOptions;
  #timer?: ReturnType<typeof setInterval>;

  constructor(link: Link, releaseByHttp: Endpoint["release"], options: AttachOptions) {
    this.#link = link;
    this.#releaseByHttp = releaseByHttp;
    this.#options = options;
    this.control = options.control;
    if (options.take) this.ask();
  }

  /** Whether the claim is still the one that the caller lent, which is the caller's to give up. */
  get isBorrowed(): boolean {
    return !this.take && this.control?.generation === this.#options.control?.generation;
  }

  /** How a new socket introduces itself. Only an unanswered request ever takes control. */
  initFields(incarnationId: string | undefined, observe: boolean): Partial<InitFrame> {
    if (this.take) return { take: this.take };
    if (this.control) return { incarnationId, control: this.control, observe: true };
    return observe ? { observe } : {};
  }

  ask(expectedGeneration?: number): void {
    if (this.take) return;
    const { holderId = "terminal", leaseSeconds = PERSON_LEASE_SECONDS } = this.#options;
    this.take = { operationId: randomId("take"), holderId, leaseSeconds, expectedGeneration };
    this.#link.send({ type: "take", ...this.take });
  }

  granted(control: Control, leaseMs: number | undefined): void {
    const isNew = control.generation !== this.control?.generation;
    const renew = (): void => this.#link.send({ type: "renew" });
    this.control = control;
    this.take = undefined;
    this.pause();
    if (leaseMs === undefined) return;
    if (!isNew && leaseMs <= SHORT_LEASE_MS) renew();
    this.#timer = setInterval(renew, leaseMs / RENEWALS_PER_LEASE);
  }

  /** False if the claim was given up meanwhile. */
  renewed(control: Control): boolean {
    if (this.control) this.control = control;
    return this.control !== undefined;
  }

  /** Gives up the claim, or withdraws the request for one. False if there was neither. */
  release(): boolean {
    const { control, take } = this;
    this.take = undefined;
    if (!control && !take) return false;
    if (this.#link.isOpen) this.#link.send({ type: "release" });
    // If this fails too, the lease runs out.
    else if (control) this.#releaseByHttp(control).catch(() => {});
    return true;
  }

  lost(): void {
    this.control = undefined;
    this.pause();
  }

  pause(): void {
    clearInterval(this.#timer);
  }
}
