import type { AgentState } from "../../../protocol/interactive.ts";
import type { Observer } from "./observer.ts";

const LOOK_EVERY_MS = 100;

/** Reports the state when it changes. It looks only after output, so an idle program costs nothing. */
export class StateWatch {
  readonly #observer: Observer;
  readonly #onState: (state: AgentState) => void;
  #reported: AgentState = { state: "unknown" };
  #timer: NodeJS.Timeout | undefined;
  #workingUntilMs = 0;
  #disposed = false;

  constructor(observer: Observer, onState: (state: AgentState) => void) {
    this.#observer = observer;
    this.#onState = onState;
  }

  /** A screen still looks idle just after a prompt. Whoever then waits for `idle` must not get that one. */
  submitted(holdMs: number): void {
    this.#workingUntilMs = performance.now() + holdMs;
    this.#report({ state: "working" });
    this.poke();
  }

  poke(): void {
    if (this.#disposed) return;
    this.#timer ??= setTimeout(() => this.#look(), LOOK_EVERY_MS).unref();
  }

  dispose(): void {
    this.#disposed = true;
    clearTimeout(this.#timer);
  }

  #look(): void {
    this.#timer = undefined;
    const seen = this.#observer.stateOf(this.#observer.look());
    if (seen.state === "working" || seen.state === "blocked") this.#workingUntilMs = 0;
    if (performance.now() < this.#workingUntilMs) this.poke();
    else this.#report(seen);
  }

  #report(state: AgentState): void {
    if (this.#disposed || (state.state === this.#reported.state && state.question === this.#reported.question)) return;
    this.#reported = state;
    this.#onState(state);
  }
}
