import { setTimeout as sleep } from "node:timers/promises";
import { BatonError } from "../../../protocol/errors.ts";
import type { AgentState } from "../../../protocol/interactive.ts";
import { KIB } from "../../../protocol/limits.ts";
import type { DrivenTerminal, Driver, Turn } from "../contracts.ts";
import { Observer, type Sight } from "./observer.ts";
import { keyed, longestLineBytes, pasted, promptText, withoutOpenWord } from "./prompt-text.ts";
import { obstacle, readiness, SETTLE_MAX_MS, SETTLE_MS } from "./readiness.ts";
import type { ScreenRules } from "./screen-rules.ts";
import { StateWatch } from "./state-watch.ts";
import { CANONICAL_LINE_MAX_BYTES, drained, foregroundJob, isBusy, isCanonical } from "./tty.ts";

const POLL_MS = 20;
const SETTLE_PER_KIB_MS = 25;
const PASTE_READ_MAX_MS = 30_000;
const PASTE_TAKEN_MAX_MS = 6000;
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
  #firstPrompt: { held: string } | { lost: string } | undefined;
  #opening = false;
  #writing = false;
  #readyJobId: string | undefined;

  constructor(terminal: DrivenTerminal, options: DriveOptions, onState: (state: AgentState) => void) {
    this.#terminal = terminal;
    this.#isAgent = options.rules !== undefined;
    this.#knowsBox = options.rules?.inputBox !== undefined;
    this.#observer = new Observer(terminal, options.rules, options.promptInArgs);
    this.#watch = new StateWatch(this.#observer, onState, (sight) => {
      const first = this.#firstPrompt;
      if (first && "held" in first && !this.#opening && obstacle(sight) === undefined) this.#open(first.held);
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
    if (this.#writing) return;
    const submitted = this.#observer.sawInput(bytes);
    if (submitted) this.#watch.submitted(this.#isAgent ? AGENT_REACTS_MS : 0);
    this.#watch.keyed();
  }

  dispose(): void {
    this.#watch.dispose();
  }

  async prompt(raw: string, deadlineMs: number, turn: Turn): Promise<void> {
    const text = promptText(raw, "prompt", "NOT_ACCEPTING_INPUT");
    this.#requireFirstPromptDone();
    const sight = await this.#ready(deadlineMs, turn.signal);
    const misfit = await this.#misfit(text, sight);
    if (misfit !== undefined) throw refusal(misfit);
    await this.#deliver(text, sight, turn);
  }

  async clearDraft(turn: Turn): Promise<void> {
    let sight = this.#observer.look();
    if (sight.question !== undefined) throw refusal(`A question is on screen. Answer it first:\n${sight.question}`);
    for (let round = 0; sight.hasDraft; round += 1) {
      if (round === CLEAR_ROUNDS_MAX)
        throw new BatonError("TIMEOUT", "The input box still holds text. Attach and look.");
      const lineCount = Math.max(this.#observer.draft.lineCount, sight.box?.split("\n").length ?? 1);
      turn.signal.throwIfAborted();
      await this.#write(turn, sight.box === undefined ? clearLines(lineCount) : clearBox(lineCount + 8 * round));
      this.#observer.draft.clear();
      if (sight.reader === "tui") await this.#quiet(SETTLE_MS, turn.signal);
      sight = this.#observer.look();
    }
  }

  /** Nobody is there to retry a first prompt. It gives up its turn meanwhile, so that someone can answer. */
  #open(text: string): void {
    const work = async (turn: Turn): Promise<void> => {
      this.#firstPrompt = { held: text };
      const sight = await this.#ready(OPENING_MAX_MS, turn.signal);
      const misfit = await this.#misfit(text, sight);
      // A shell stops cutting lines once it reaches its prompt. An agent will not change.
      if (misfit !== undefined && !this.#isAgent) return;
      this.#firstPrompt = misfit === undefined ? undefined : { lost: misfit };
      if (misfit === undefined) await this.#deliver(text, sight, turn);
    };
    this.#opening = true;
    this.#terminal
      .turn(work)
      .catch(() => undefined)
      .finally(() => {
        this.#opening = false;
      });
  }

  #requireFirstPromptDone(): void {
    const first = this.#firstPrompt;
    if (!first) return;
    if ("held" in first) {
      this.#watch.poke();
      throw refusal(obstacle(this.#observer.look()) ?? "The first prompt is still waiting to be typed. Try again.");
    }
    this.#firstPrompt = undefined;
    throw refusal(`The first prompt was never typed. ${first.lost}`);
  }

  async #deliver(text: string, sight: Sight, turn: Turn): Promise<void> {
    turn.signal.throwIfAborted();
    if (sight.reader === "tui") {
      return this.#pasteAndEnter(sight.box === undefined ? text : withoutOpenWord(text), sight, turn);
    }
    // A shell redraws a paste, so plain text goes as keys. Tabs and other scripts could be bound to commands.
    const asPaste = sight.view.modes.bracketedPaste && /[^ -~]/.test(text);
    return this.#enter(asPaste ? pasted(text) : keyed(text), sight, turn);
  }

  async #pasteAndEnter(text: string, before: Sight, turn: Turn): Promise<void> {
    const { ttyPath } = this.#terminal;
    this.#observer.draft.type(pasted(text));
    await this.#write(turn, pasted(text));
    // An Enter that is read together with the paste becomes a newline.
    if (!(await drained(ttyPath, PASTE_READ_MAX_MS, turn.signal))) {
      throw new BatonError("TIMEOUT", "The prompt was pasted but not submitted: the program has stopped reading.");
    }
    const { question } = await this.#takenIn(text, turn.signal);
    // The prompt's own words, drawn by a program whose box is not known, can look like a question.
    if (question !== undefined && (before.box !== undefined || !text.includes(question.slice(-OWN_WORDS_CHARS)))) {
      throw new BatonError(
        "TIMEOUT",
        `The prompt was pasted but not submitted, because a question came up:\n${question}`,
      );
    }
    const enterAtMs = performance.now();
    await this.#enter("", before, turn);
    // So does one that is read together with the next writer's keys.
    await drained(ttyPath, SUBMIT_MAX_MS, turn.signal);
    while (before.box !== undefined && !turn.signal.aborted && this.#observer.look().hasDraft) {
      if (performance.now() - enterAtMs > SUBMIT_MAX_MS) {
        // A program that has drawn nothing is only slow. A second Enter could accept a dialog.
        if (this.#observer.outputAtMs < enterAtMs) return;
        throw new BatonError(
          "TIMEOUT",
          "Enter was pressed, but the prompt is still in the input box. Attach and look.",
        );
      }
      await this.#observer.change(POLL_MS);
    }
  }

  /** A program that has read a paste may hold it in a buffer of its own, and is as silent while it works on it. */
  async #takenIn(text: string, signal: AbortSignal): Promise<Sight> {
    await this.#quiet(SETTLE_MS + (Buffer.byteLength(text) / KIB) * SETTLE_PER_KIB_MS, signal);
    const untilMs = performance.now() + PASTE_TAKEN_MAX_MS;
    for (;;) {
      const busy = await isBusy(foregroundJob(this.#terminal), this.#terminal.ttyPath);
      const sight = this.#observer.look();
      const hasYetToShow = sight.box === "" && text.trim() !== "";
      if (!(busy || hasYetToShow) || performance.now() > untilMs) return sight;
      await this.#quiet(SETTLE_MS, signal);
    }
  }

  async #write(turn: Turn, data: string): Promise<void> {
    this.#writing = true;
    try {
      await turn.write(data);
    } finally {
      this.#writing = false;
    }
  }

  async #enter(keys: string, sight: Sight, turn: Turn): Promise<void> {
    this.#observer.draft.clear();
    this.#observer.entered(sight.view.modes.bracketedPaste);
    await this.#write(turn, `${keys}\r`);
    this.#watch.submitted(this.#isAgent ? AGENT_REACTS_MS : 0);
  }

  async #ready(deadlineMs: number, signal: AbortSignal): Promise<Sight> {
    const startMs = performance.now();
    for (;;) {
      signal.throwIfAborted();
      const sight = this.#observer.look();
      const waitedMs = performance.now() - startMs;
      const program = { isAgent: this.#isAgent, knowsBox: this.#knowsBox, wasReady: sight.job.id === this.#readyJobId };
      const verdict = readiness(sight, program, { waitedMs, deadlineMs });
      if (verdict === "ready") {
        this.#readyJobId = sight.job.id;
        return sight;
      }
      if (verdict !== "wait") throw refusal(verdict.refuse);
      await this.#observer.change(POLL_MS);
    }
  }

  /** Why this text cannot reach this reader whole. */
  async #misfit(text: string, { view }: Sight): Promise<string | undefined> {
    const { bracketedPaste } = view.modes;
    if (this.#isAgent && !bracketedPaste && keyed(text).includes("\r")) {
      return "This program takes no pastes, so each line would be a prompt of its own. Send one line.";
    }
    const lineBytes = longestLineBytes(bracketedPaste ? pasted(text) : text);
    if (lineBytes <= CANONICAL_LINE_MAX_BYTES || !(await isCanonical(this.#terminal.ttyPath))) return undefined;
    return `The program reads whole lines, which the system cuts at ${CANONICAL_LINE_MAX_BYTES} bytes, and this prompt has one of ${lineBytes}. Break it up.`;
  }

  async #quiet(minMs: number, signal: AbortSignal): Promise<void> {
    await sleep(minMs);
    const untilMs = performance.now() + SETTLE_MAX_MS - SETTLE_MS;
    while (performance.now() < Math.min(untilMs, this.#observer.outputAtMs + SETTLE_MS)) await sleep(POLL_MS);
    signal.throwIfAborted();
  }
}
