import type { Clock } from "./clock.ts";

export type Data = string | Uint8Array;
export type Listener = { message(data: Data): void; closed(code: number): void };

/** Delays, losses and repeats, at rates that a history chooses. */
export class Network {
  readonly #clock: Clock;
  faultRate: number;

  constructor(clock: Clock, faultRate: number) {
    this.#clock = clock;
    this.faultRate = faultRate;
  }

  faulty(): boolean {
    return this.#clock.chance(this.faultRate);
  }

  delayMs(): number {
    return this.#clock.random() * (this.faulty() ? 3000 : 10);
  }

  /** Carries a call and its answer. Either can be lost, which the caller sees as a failure. */
  call<Value>(
    serve: (reply: (value: Value | undefined) => void) => void,
    answered: (value: Value | undefined) => void,
  ): void {
    const clock = this.#clock;
    const reply = (value: Value | undefined): void => {
      clock.after(this.delayMs(), () => answered(this.faulty() ? undefined : value));
    };
    if (this.faulty()) {
      reply(undefined);
      return;
    }
    clock.after(this.delayMs(), () => serve(reply));
  }

  pair(): [End, End] {
    const [near, far] = [new End(this.#clock, this), new End(this.#clock, this)];
    near.peer = far;
    far.peer = near;
    return [near, far];
  }
}

/** One end of a connection. As with TCP, what arrives is in order, and a cut loses whatever was on its way. */
export class End {
  peer!: End;
  listener: Listener | undefined;
  open = true;
  readonly #clock: Clock;
  readonly #network: Network;
  #lastArrivalMs = 0;
  #swallowing = false;

  constructor(clock: Clock, network: Network) {
    this.#clock = clock;
    this.#network = network;
  }

  send(data: Data): void {
    if (!this.open) return;
    this.#carry(() => this.peer.listener?.message(data));
    // TCP never repeats a message, but a repeated attempt, outcome or numbered input must still count only once.
    const repeatable = typeof data === "string" && /^\{"type":"(attempt|outcome|input.*"seq)"/.test(data);
    if (repeatable && this.#network.faulty()) this.#carry(() => this.peer.listener?.message(data), 0);
  }

  close(code: number): void {
    if (!this.open) return;
    this.open = false;
    this.#carry(() => this.peer.#end(code));
  }

  /** Each end learns of it in its own time. */
  cut(): void {
    this.blackhole();
    for (const end of [this, this.peer]) this.#clock.after(this.#network.delayMs(), () => end.#end(1006));
  }

  /** Neither end is told. */
  blackhole(): void {
    this.#swallowing = this.peer.#swallowing = true;
  }

  #carry(arrive: () => void, delayMs = this.#network.delayMs()): void {
    this.#lastArrivalMs = Math.max(this.#lastArrivalMs, this.#clock.nowMs + delayMs) + 1e-6;
    this.#clock.after(this.#lastArrivalMs - this.#clock.nowMs, () => {
      if (!this.#swallowing && this.peer.open) arrive();
    });
  }

  #end(code: number): void {
    if (!this.open) return;
    this.open = false;
    this.listener?.closed(code);
  }
}
