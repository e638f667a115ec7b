import type { ExitCause } from "../../src/sidecar/contracts.ts";
import type { Clock } from "./clock.ts";
import { outputBetween, type ProcessRecord } from "./history.ts";

const READ_BYTES = 64 * 1024;

/** A process on a PTY that takes a few bytes at a time, sometimes none, and prints what it is told to. */
export class Program {
  readonly record: ProcessRecord;
  readonly exit = Promise.withResolvers<ExitCause>();
  blockedUntilMs = 0;
  onOutput: (bytes: Uint8Array) => void = () => {};
  readonly #clock: Clock;
  #paused = true;
  #unprintedBytes = 0;
  #printing = false;

  constructor(clock: Clock, record: ProcessRecord) {
    this.#clock = clock;
    this.record = record;
  }

  write(bytes: Uint8Array): number {
    if (this.record.ended || this.#clock.nowMs < this.blockedUntilMs || this.#clock.chance(0.2)) return 0;
    const taken = bytes.subarray(0, 1 + Math.floor(this.#clock.random() * 8));
    this.record.received += Buffer.from(taken).toString();
    return taken.length;
  }

  print(bytes: number): void {
    this.#unprintedBytes += bytes;
    if (this.#printing || this.#paused || this.#unprintedBytes === 0) return;
    this.#printing = true;
    setTimeout(() => {
      this.#printing = false;
      if (this.#paused || this.record.ended) return;
      const from = this.record.printedBytes;
      const count = Math.min(this.#unprintedBytes, READ_BYTES);
      this.#unprintedBytes -= count;
      this.record.printedBytes += count;
      this.onOutput(outputBetween(from, from + count));
      this.print(0);
    }, 1);
  }

  pause(): void {
    this.#paused = true;
  }

  resume(): void {
    this.#paused = false;
    this.print(0);
  }

  resize(): void {}

  end(cause: ExitCause): void {
    this.record.ended = true;
    this.exit.resolve(cause);
  }
}
