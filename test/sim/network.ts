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
    lost?: (value: Value) => void,
  ): void {
    const clock = this.#clock;
    const reply = (value: Value | undefined): void => {
      clock.after(this.delayMs(), () => {
        const arrives = !this.faulty();
        if (!arrives && value !== undefined) lost?.(value);
        answered(arrives ? value : undefined);
      });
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
  open = true;
  readonly #clock: Clock;
  readonly #network: Network;
  #listener: Listener | undefined;
  /** What arrived while the answer to the upgrade was still on its way. */
  readonly #early: ((listener: Listener) => void)[] = [];
  #lastArrivalMs = 0;
  #swallowing = false;

  constructor(clock: Clock, network: Network) {
    this.#clock = clock;
    this.#network = network;
  }

  listen(listener: Listener): void {
    this.#listener = listener;
    for (const tell of this.#early.splice(0)) tell(listener);
  }

  send(data: Data): void {
    if (!this.open) return;
    const arrive = (): void => this.peer.#tell((listener) => listener.message(data));
    this.#carry(arrive);
    // TCP never repeats a message, but a repeated attempt, outcome, batch or numbered input must still count only once.
    const repeatable = typeof data === "string" && /^\{"type":"(attempt|outcome|run-\w+|input.*"seq)"/.test(data);
    if (repeatable && this.#network.faulty()) this.#carry(arrive, 0);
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
    this.#tell((listener) => listener.closed(code));
  }

  #tell(tell: (listener: Listener) => void): void {
    if (this.#listener) tell(this.#listener);
    else this.#early.push(tell);
  }
}
