import type { AgentState } from "../../../protocol/interactive.ts";
import { KEY_ECHO_MAX_MS, type Observer, type Sight } from "./observer.ts";

const LOOK_EVERY_MS = 100;
const LOOK_IN_FLOOD_MS = 1000;
const FLOOD_GAP_MS = 10;

/** After a prompt, how long a screen must show no work before it is believed. */
interface Hold {
  forMs: number;
  /** The prompt came during a turn, so the work that shows may not be its own. */
  isQueued: boolean;
  calmSinceMs?: number | undefined;
}

/** Reports the state when it changes. It looks only after output, so an idle program costs nothing. */
export class StateWatch {
  readonly #observer: Observer;
  readonly #onState: (state: AgentState) => void;
  readonly #onSight: (sight: Sight) => void;
  #reported: AgentState = { state: "unknown" };
  #timer: NodeJS.Timeout | undefined;
  #lastSeen: AgentState["state"] = "unknown";
  #hold: Hold | undefined;
  #lookedAtMs = 0;
  #keyAtMs = Number.NEGATIVE_INFINITY;
  #disposed = false;

  constructor(observer: Observer, onState: (state: AgentState) => void, onSight: (sight: Sight) => void) {
    this.#onSight = onSight;
    this.#observer = observer;
    this.#onState = onState;
  }

  /** A screen still looks idle just after a prompt. Whoever then waits for `idle` must not get that one. */
  submitted(holdMs: number): void {
    this.#hold = { forMs: holdMs, isQueued: this.#reported.state === "working" };
    this.#report({ state: "working" });
    this.poke();
  }

  /** A key may have answered the question, so whoever waits next must not get that one. */
  keyed(): void {
    this.#keyAtMs = performance.now();
    if (this.#reported.state !== "blocked") return;
    this.#lastSeen = "unknown";
    this.#report({ state: "unknown" });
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
    const now = performance.now();
    // A look makes the emulator catch up, which would slow a flood of output down.
    const inFlood = this.#reported.state === "working" && now - this.#observer.outputAtMs < FLOOD_GAP_MS;
    if (inFlood && now - this.#lookedAtMs < LOOK_IN_FLOOD_MS) {
      this.poke();
      return;
    }
    this.#lookedAtMs = now;
    const sight = this.#observer.look();
    const seen = this.#observer.stateOf(sight);
    const midFrame = sight.view.modes.synchronizedOutput && sight.quietMs < LOOK_EVERY_MS;
    const owesReply = this.#observer.outputAtMs < this.#keyAtMs && now - this.#keyAtMs < KEY_ECHO_MAX_MS;
    const isStale = midFrame || (seen.state === "blocked" && owesReply);
    if (sight.catchingUp || sight.inDoubt || isStale) this.poke();
    if (isStale) return;
    const isHeld = this.#holds(sight, now);
    // One frame without a spinner, between two steps of a turn, is not the end of it.
    const confirmed = seen.state === "working" || seen.state === this.#lastSeen || sight.reader === "shell";
    this.#lastSeen = seen.state;
    if (!confirmed || isHeld) this.poke();
    else this.#report(seen);
    this.#onSight(sight);
  }

  #holds({ working, question, catchingUp }: Sight, now: number): boolean {
    const hold = this.#hold;
    if (!hold) return false;
    const reacted = working || question !== undefined;
    hold.calmSinceMs = reacted || catchingUp ? undefined : (hold.calmSinceMs ?? now);
    if (reacted ? !hold.isQueued : now - (hold.calmSinceMs ?? now) >= hold.forMs) this.#hold = undefined;
    return this.#hold?.calmSinceMs !== undefined;
  }

  #report(state: AgentState): void {
    if (this.#disposed || (state.state === this.#reported.state && state.question === this.#reported.question)) return;
    this.#reported = state;
    this.#onState(state);
  }
}
