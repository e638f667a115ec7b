import { setTimeout as sleep } from "node:timers/promises";
import { BatonError } from "../../../protocol/errors.ts";
import type { AgentState } from "../../../protocol/interactive.ts";
import { KIB } from "../../../protocol/limits.ts";
import type { DrivenTerminal, Driver, Turn } from "../contracts.ts";
import { KEY_ECHO_MAX_MS, Observer, type Sight } from "./observer.ts";
import { keyed, longestLineBytes, pasted, promptText, withoutOpenWord } from "./prompt-text.ts";
import { endsInPrompt, foot, quote, type ScreenRules } from "./screen-rules.ts";
import { StateWatch } from "./state-watch.ts";
import { CANONICAL_LINE_MAX_BYTES, hasUnreadInput, isCanonical } from "./tty.ts";

const POLL_MS = 20;
const DRAIN_POLL_MS = 100;
/** TUIs take an Enter that closely follows a paste as part of it. */
const SETTLE_MS = 300;
const SETTLE_PER_KIB_MS = 25;
/** A spinner never lets the screen fall quiet. */
const SETTLE_MAX_MS = 1500;
const DRAIN_MAX_MS = 30_000;
/** A program this young may still be starting, and may discard what is typed ahead. */
const STARTUP_MS = 5000;
const OPENING_MAX_MS = 20_000;
const AGENT_REACTS_MS = 3000;
const SUBMIT_MAX_MS = 4000;
const OWN_WORDS_CHARS = 8;
const CLEAR_ROUNDS_MAX = 8;

export interface DriveOptions {
  /** Undefined for a shell. */
  rules: ScreenRules | undefined;
  /** The first prompt, unless it went into the arguments. */
  typedPrompt: string | undefined;
  promptInArgs: boolean;
}

/** Ctrl-E, then Ctrl-U for each line: what line editors, and the kernel, understand. */
const clearLines = (count: number): string => `\x05\x15${"\x7f\x15".repeat(count - 1)}`;
/** Ctrl-K, Ctrl-U, Backspace and Delete. Ctrl-C would be quicker, but it also interrupts a turn. */
const clearBox = (count: number): string => "\x0b\x15\x7f\x1b[3~".repeat(count);

const refusal = (reason: string): BatonError => new BatonError("NOT_ACCEPTING_INPUT", reason);

export class TerminalDriver implements Driver {
  readonly #terminal: DrivenTerminal;
  readonly #isAgent: boolean;
  readonly #knowsBox: boolean;
  readonly #observer: Observer;
  readonly #watch: StateWatch;
  /** A first prompt that could not be typed yet, as when the shell opened on a question. */
  #heldPrompt: string | undefined;
  #readyJobId: string | undefined;

  constructor(terminal: DrivenTerminal, options: DriveOptions, onState: (state: AgentState) => void) {
    this.#terminal = terminal;
    this.#isAgent = options.rules !== undefined;
    this.#knowsBox = options.rules?.inputBox !== undefined;
    this.#observer = new Observer(terminal, options.rules, options.promptInArgs);
    this.#watch = new StateWatch(this.#observer, onState, (sight) => {
      if (this.#heldPrompt && this.#obstacle(sight) === undefined) this.#open(this.#heldPrompt);
    });
    if (options.typedPrompt) this.#open(options.typedPrompt);
    // Until a program first draws, nothing else would look.
    this.#watch.poke();
  }

  sawOutput(bytes: Uint8Array): void {
    this.#observer.sawOutput(bytes);
    this.#watch.poke();
  }

  sawInput(bytes: Uint8Array): void {
    this.#observer.sawInput(bytes);
  }

  dispose(): void {
    this.#watch.dispose();
  }

  async prompt(raw: string, deadlineMs: number, turn: Turn): Promise<void> {
    const text = promptText(raw, "prompt", "NOT_ACCEPTING_INPUT");
    if (this.#heldPrompt) {
      throw refusal(
        this.#obstacle(this.#observer.look()) ?? "The first prompt is still waiting to be typed. Try again later.",
      );
    }
    const sight = await this.#ready(deadlineMs, turn.signal);
    await this.#requireFit(text, sight);
    turn.signal.throwIfAborted();
    const pasteIsOn = sight.view.modes.bracketedPaste;
    if (sight.reader === "tui") {
      await this.#pasteAndEnter(sight.box === undefined ? text : withoutOpenWord(text), sight, turn);
    } else {
      // A shell redraws a paste, so plain text goes as keys. Tabs and other scripts could be bound to commands.
      await this.#enter(pasteIsOn && /[^ -~]/.test(text) ? pasted(text) : keyed(text), sight, turn);
    }
  }

  async clearDraft(turn: Turn): Promise<void> {
    let sight = this.#observer.look();
    if (sight.question !== undefined) throw refusal(`A question is on screen. Answer it first:\n${sight.question}`);
    for (let round = 0; sight.hasDraft; round += 1) {
      if (round === CLEAR_ROUNDS_MAX)
        throw new BatonError("TIMEOUT", "The input box still holds text. Attach and look.");
      const lineCount = Math.max(this.#observer.draft.lineCount, sight.box?.split("\n").length ?? 1);
      turn.signal.throwIfAborted();
      await turn.write(sight.box === undefined ? clearLines(lineCount) : clearBox(lineCount + 8 * round));
      this.#observer.draft.clear();
      if (sight.reader === "tui") await this.#quiet(SETTLE_MS, turn.signal);
      sight = this.#observer.look();
    }
  }

  /** Nobody is there to retry a first prompt. It gives up its turn meanwhile, so that someone can answer. */
  #open(text: string): void {
    this.#heldPrompt = undefined;
    const work = (turn: Turn): Promise<void> =>
      this.prompt(text, OPENING_MAX_MS, turn).catch((error: unknown) => {
        if (error instanceof BatonError && error.code === "NOT_ACCEPTING_INPUT") this.#heldPrompt = text;
      });
    this.#terminal.turn(work).catch(() => undefined);
  }

  async #pasteAndEnter(text: string, before: Sight, turn: Turn): Promise<void> {
    this.#observer.draft.type(pasted(text));
    await turn.write(pasted(text));
    await this.#settle(text, turn.signal);
    const { question } = this.#observer.look();
    // The prompt's own words, drawn by a program whose box is not known, can look like a question.
    if (question !== undefined && (before.box !== undefined || !text.includes(question.slice(-OWN_WORDS_CHARS)))) {
      const message = `The prompt was pasted but not submitted, because a question came up:\n${question}`;
      throw new BatonError("TIMEOUT", message);
    }
    await this.#enter("", before, turn);
    if (before.box === undefined) return;
    const enterAtMs = performance.now();
    while (this.#observer.look().hasDraft) {
      if (performance.now() - enterAtMs > SUBMIT_MAX_MS) {
        // A program that has drawn nothing is only slow. A second Enter could accept a dialog.
        if (this.#observer.outputAtMs < enterAtMs) return;
        throw new BatonError(
          "TIMEOUT",
          "Enter was pressed, but the prompt is still in the input box. Attach and look.",
        );
      }
      await this.#observer.change(POLL_MS);
      if (turn.signal.aborted) return;
    }
  }

  async #enter(keys: string, sight: Sight, turn: Turn): Promise<void> {
    this.#observer.draft.clear();
    this.#observer.entered(sight.view.modes.bracketedPaste);
    await turn.write(`${keys}\r`);
    this.#watch.submitted(this.#isAgent ? AGENT_REACTS_MS : 0);
  }

  async #ready(deadlineMs: number, signal: AbortSignal): Promise<Sight> {
    const startMs = performance.now();
    for (;;) {
      signal.throwIfAborted();
      const sight = this.#observer.look();
      const waitedMs = performance.now() - startMs;
      const obstacle = this.#obstacle(sight);
      if (obstacle === undefined && this.#takesInput(sight, waitedMs)) {
        this.#readyJobId = sight.job.id;
        return sight;
      }
      // An obstacle gets a moment to go, since the key that removes it may have only just been sent.
      const isSettled = sight.quietMs >= SETTLE_MS && sight.box !== "";
      if (obstacle !== undefined && waitedMs >= (isSettled ? SETTLE_MS : KEY_ECHO_MAX_MS)) {
        throw refusal(obstacle);
      }
      if (waitedMs >= deadlineMs) {
        const screen = quote(foot(sight.view, 4));
        throw refusal(
          obstacle ?? `The program is not ready for a prompt. Try again later. Its screen ends:\n${screen}`,
        );
      }
      await this.#observer.change(POLL_MS);
    }
  }

  #obstacle({ question, hasDraft, catchingUp }: Sight): string | undefined {
    if (question !== undefined) return `A question is on screen, and a prompt would answer it:\n${question}`;
    if (hasDraft && !catchingUp) return "Someone left a draft in the input box. Clear it, or attach and finish it.";
    return undefined;
  }

  #takesInput(sight: Sight, waitedMs: number): boolean {
    const { reader, job, view, quietMs, jobAgeMs } = sight;
    if (sight.catchingUp) return false;
    if (this.#knowsBox && sight.box === undefined) {
      // Agents turn paste mode on long before they draw. But a version with another box must still be usable.
      const looksReady = endsInPrompt(view) || (quietMs >= STARTUP_MS && foot(view).length > 0);
      if (sight.boxWasSeen || !looksReady) return false;
    }
    if (reader === "shell" || reader === "lines") return true;
    if (reader === "none") return !this.#isAgent && jobAgeMs >= STARTUP_MS;
    // A TUI may turn paste mode on and only then draw its first dialog.
    return job.id === this.#readyJobId || quietMs >= SETTLE_MS || waitedMs >= SETTLE_MAX_MS;
  }

  async #requireFit(text: string, { view }: Sight): Promise<void> {
    if (this.#isAgent && !view.modes.bracketedPaste && keyed(text).includes("\r")) {
      throw refusal("This program takes no pastes, so each line would be a prompt of its own. Send one line.");
    }
    const lineBytes = longestLineBytes(view.modes.bracketedPaste ? pasted(text) : text);
    if (lineBytes > CANONICAL_LINE_MAX_BYTES && (await isCanonical(this.#terminal.ttyPath))) {
      throw refusal(
        `The program reads whole lines, which the system cuts at ${CANONICAL_LINE_MAX_BYTES} bytes, and this prompt has one of ${lineBytes}. Break it up.`,
      );
    }
  }

  /** Waits until the program has read the paste and stopped drawing it. */
  async #settle(text: string, signal: AbortSignal): Promise<void> {
    const drainByMs = performance.now() + DRAIN_MAX_MS;
    while (await hasUnreadInput(this.#terminal.ttyPath)) {
      // An Enter would now be read together with the paste, and become a newline.
      if (performance.now() > drainByMs) {
        throw new BatonError("TIMEOUT", "The prompt was pasted but not submitted: the program has stopped reading.");
      }
      await sleep(DRAIN_POLL_MS);
      signal.throwIfAborted();
    }
    // A program may have read into a buffer of its own, and on macOS the wait above sees nothing.
    await this.#quiet(SETTLE_MS + (Buffer.byteLength(text) / KIB) * SETTLE_PER_KIB_MS, signal);
  }

  async #quiet(minMs: number, signal: AbortSignal): Promise<void> {
    await sleep(minMs);
    const untilMs = performance.now() + SETTLE_MAX_MS - SETTLE_MS;
    while (performance.now() < Math.min(untilMs, this.#observer.outputAtMs + SETTLE_MS)) await sleep(POLL_MS);
    signal.throwIfAborted();
  }
}
