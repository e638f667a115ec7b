import { vi } from "vitest";
import { seededRandom } from "../support/random.ts";

/** Something that runs code: an instance of the object, a boot of the sidecar, or the world outside both. */
export type Actor = { alive: boolean; timers: number; turnEnded?(): void; threw?(error: unknown): void };

type Task = { atMs: number; order: number; actor: Actor; run: (() => void) | undefined };

const realImmediate = setImmediate;
const EPOCH_MS = Date.UTC(2030, 0, 1);

export const sleep = (delayMs: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, delayMs));

/** Virtual time and seeded chance. One task runs at a time, with all its microtasks, so a seed gives one history. */
export class Clock {
  readonly outside: Actor = { alive: true, timers: 0 };
  readonly random: () => number;
  nowMs = 0;
  /** How far the gateway's wall clock has been made to jump. Timers do not jump. */
  skewMs = 0;
  /** Whose turn it is. */
  current = this.outside;
  #failure: { error: unknown } | undefined;
  #order = 0;
  /** Latest first. */
  readonly #tasks: Task[] = [];

  constructor(seed: number) {
    this.random = seededRandom(seed);
  }

  get wallMs(): number {
    return EPOCH_MS + Math.floor(this.nowMs) + this.skewMs;
  }

  chance(probability: number): boolean {
    return this.random() < probability;
  }

  /** Ends the history with an error that no caller would see, so that it is shrunk like any other fault. */
  fail(error: unknown): void {
    this.#failure ??= { error };
  }

  after(delayMs: number, run: () => void, actor: Actor = this.outside): Task {
    const task = { atMs: this.nowMs + delayMs, order: this.#order++, actor, run };
    let index = this.#tasks.length;
    while (index > 0 && (this.#tasks[index - 1] as Task).atMs <= task.atMs) index--;
    this.#tasks.splice(index, 0, task);
    return task;
  }

  async advance(durationMs: number): Promise<void> {
    const untilMs = this.nowMs + durationMs;
    while ((this.#tasks.at(-1)?.atMs ?? Number.POSITIVE_INFINITY) <= untilMs) {
      const { atMs, actor, run } = this.#tasks.pop() as Task;
      if (!run || !actor.alive) continue;
      this.nowMs = atMs;
      this.current = actor;
      try {
        run();
      } catch (error) {
        if (!actor.threw) throw error;
        actor.threw(error);
      }
      await new Promise(realImmediate);
      this.current = this.outside;
      actor.turnEnded?.();
      if (this.#failure) throw this.#failure.error;
    }
    this.nowMs = untilMs;
  }

  /** Puts this clock behind the runtime's timers, time and chance, until disposed. */
  install(): Disposable {
    const timer =
      (repeats: boolean) =>
      (run: (...args: unknown[]) => void, delayMs = 0, ...args: unknown[]): Timer =>
        new Timer(this, this.current, () => run(...args), Math.max(0, delayMs), repeats);
    const clear = (handle: unknown): void => (handle instanceof Timer ? handle.clear() : undefined);
    const immediate = (run: () => void): Timer => timer(false)(run);
    const timers = { setTimeout: timer(false), setInterval: timer(true), setImmediate: immediate };
    for (const [name, set] of Object.entries(timers)) {
      vi.stubGlobal(name, set);
      vi.stubGlobal(name.replace("set", "clear"), clear);
    }
    vi.stubGlobal("scheduler", { wait: sleep });
    const real = { date: Date.now, performance: performance.now, random: Math.random };
    Date.now = () => this.wallMs;
    performance.now = () => this.nowMs;
    Math.random = () => this.random();
    return {
      [Symbol.dispose](): void {
        vi.unstubAllGlobals();
        Date.now = real.date;
        performance.now = real.performance;
        Math.random = real.random;
      },
    };
  }
}

/** As much of Node's `Timeout` as the sidecar uses. */
class Timer {
  readonly #schedule: () => Task;
  readonly #actor: Actor;
  #task: Task | undefined;

  constructor(clock: Clock, actor: Actor, run: () => void, delayMs: number, repeats: boolean) {
    const fire = (): void => {
      if (repeats) this.refresh();
      else this.clear();
      run();
    };
    this.#actor = actor;
    this.#schedule = () => clock.after(delayMs, fire, actor);
    this.refresh();
  }

  refresh(): this {
    this.clear();
    this.#task = this.#schedule();
    this.#actor.timers++;
    return this;
  }

  clear(): void {
    if (!this.#task) return;
    this.#task.run = undefined;
    this.#task = undefined;
    this.#actor.timers--;
  }

  unref(): this {
    return this;
  }
}
