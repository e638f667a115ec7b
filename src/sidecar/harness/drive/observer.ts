import type { AgentState } from "../../../protocol/interactive.ts";
import { bufferOf } from "../../screen/words.ts";
import type { DrivenTerminal, ScreenView } from "../contracts.ts";
import { Draft } from "./draft.ts";
import type { InputBox } from "./input-box.ts";
import { PromptProof } from "./prompt-proof.ts";
import { commonQuestion, endsInPrompt, foot, quote, type ScreenRules } from "./screen-rules.ts";
import { foregroundJob, isReading, type Job } from "./tty.ts";

const PASTE_ON = "\x1b[?2004h";
const PASTE_OFF = "\x1b[?2004l";
/** How long a shell may take to show that it has read an Enter. */
const ENTER_ECHO_MAX_MS = 1000;
/** How long keys may take to show in an agent's box. */
export const KEY_ECHO_MAX_MS = 2000;
/** How long an agent's box may be up before it turns to the prompt in its arguments. */
const FIRST_PROMPT_MAX_MS = 10_000;

const TYPE_AHEAD_SHOWS_MS = 200;

const holds = (bytes: Uint8Array, text: string): boolean => bufferOf(bytes).includes(text);

/** One look at the terminal. */
export interface Sight {
  view: ScreenView;
  job: Job;
  /** Since the Enter that started this job. */
  jobAgeMs: number;
  /** No line has been submitted yet. */
  isFresh: boolean;
  quietMs: number;
  /** Who reads: a shell at its prompt, a program that reads lines, a TUI, or nobody as far as can be told. */
  reader: "shell" | "lines" | "tui" | "none";
  /** The cursor's line looks like a prompt, but may be half a line of output. */
  inDoubt: boolean;
  /** The input box's text, if the rules know the box and it is on screen. */
  box: string | undefined;
  boxWasSeen: boolean;
  question: string | undefined;
  working: boolean;
  /** The program has yet to take the prompt in its arguments, or to react to the last Enter. */
  catchingUp: boolean;
  hasDraft: boolean;
}

function readerOf(view: ScreenView, job: Job, reading: boolean): Sight["reader"] {
  if (view.modes.bracketedPaste) return job.isShell ? "shell" : "tui";
  if (endsInPrompt(view)) return job.isShell ? "shell" : "lines";
  return reading ? "lines" : "none";
}

/** Watches a terminal's input and output, cheaply, and works out on request what its program is waiting for. */
export class Observer {
  readonly draft = new Draft();
  readonly #terminal: DrivenTerminal;
  readonly #rules: ScreenRules | undefined;
  readonly #proof: PromptProof;
  readonly #decoder = new TextDecoder();
  #outputAtMs = performance.now();
  #enterAtMs = performance.now();
  #isFresh = true;
  /** What the shell will print once it has read the last Enter; empty if anything will do. Until then its screen is stale. */
  #enterEcho: string | undefined;
  #job = { id: "", sinceMs: 0 };
  #draftJobId = "";
  #movedOnSinceKey = false;
  #wasBlocked = false;
  #keysMetQuestion = false;
  #keyAtMs = 0;
  #boxSinceMs: number | undefined;
  #awaitsFirstPrompt: boolean;
  #wake: (() => void) | undefined;

  /** `rules` is undefined for a shell, in which anything may run. */
  constructor(terminal: DrivenTerminal, rules: ScreenRules | undefined, promptInArgs: boolean) {
    this.#awaitsFirstPrompt = promptInArgs;
    this.#terminal = terminal;
    this.#rules = rules;
    this.#proof = new PromptProof(terminal.ttyPath);
  }

  get outputAtMs(): number {
    return this.#outputAtMs;
  }

  sawOutput(bytes: Uint8Array): void {
    this.#outputAtMs = performance.now();
    if (!this.draft.isEmpty) this.#movedOnSinceKey ||= holds(bytes, "\n") || holds(bytes, PASTE_ON);
    if (this.#enterEcho !== undefined && holds(bytes, this.#enterEcho)) this.#enterEcho = undefined;
    this.#wake?.();
  }

  /** Returns whether the keys submitted a line. */
  sawInput(bytes: Uint8Array): boolean {
    const wasEmpty = this.draft.isEmpty;
    const submitted = this.draft.type(this.#decoder.decode(bytes, { stream: true }));
    if (!this.draft.isEmpty && (wasEmpty || submitted)) {
      this.#draftJobId = this.#currentJob().id;
      this.#keysMetQuestion = this.#wasBlocked;
    }
    this.#movedOnSinceKey = false;
    this.#keyAtMs = performance.now();
    if (submitted) this.entered(false);
    return submitted;
  }

  entered(pasteWasOn: boolean): void {
    const { isShell } = this.#currentJob();
    this.#enterAtMs = performance.now();
    this.#isFresh = false;
    this.#enterEcho = isShell ? (pasteWasOn ? PASTE_OFF : "") : undefined;
  }

  /** Resolves at the next output, or after `maxMs`: a program can begin to read without printing anything. */
  change(maxMs: number): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        this.#wake = undefined;
        resolve();
      };
      const timer = setTimeout(wake, maxMs);
      this.#wake = wake;
    });
  }

  look(): Sight {
    const job = this.#currentJob();
    // A program asks and then reads. So the kernel is asked first, and the screen then shows whatever was asked.
    const reading = isReading(job, this.#terminal.ttyPath);
    const caughtUp = this.#terminal.catchUp();
    const view = this.#terminal.screen.view();
    const now = performance.now();
    const awaitsEcho = this.#enterEcho !== undefined && now - this.#enterAtMs < ENTER_ECHO_MAX_MS;
    const stale = awaitsEcho || (reading && !caughtUp);
    const quietMs = now - this.#outputAtMs;
    const apparent = stale ? "none" : readerOf(view, job, reading);
    const isGuess = apparent !== "none" && !reading && !view.modes.bracketedPaste;
    const inDoubt = isGuess && !this.#proof.holds(job, quietMs);
    const reader = inDoubt ? "none" : apparent;
    const lines = foot(view);
    const shows = (pattern: RegExp | undefined): boolean => pattern?.test([view.title, ...lines].join("\n")) ?? false;
    const asks = shows(this.#rules?.blocked);
    const box = asks ? undefined : this.#rules?.inputBox?.(view, this.#terminal.screen);
    const takesText = box !== undefined || (reader === "shell" && view.modes.bracketedPaste);
    const question = asks ? quote(lines) : stale || takesText ? undefined : commonQuestion(view);
    const working = shows(this.#rules?.working);
    const owesReply = box?.text !== "" && this.#outputAtMs < this.#enterAtMs;
    this.#wasBlocked = question !== undefined;
    if (box) this.#boxSinceMs ??= now;
    if (working || now - (this.#boxSinceMs ?? now) > FIRST_PROMPT_MAX_MS) this.#awaitsFirstPrompt = false;
    return {
      view,
      job,
      jobAgeMs: now - (job.isShell ? this.#enterAtMs : this.#job.sinceMs),
      isFresh: this.#isFresh,
      quietMs,
      reader,
      inDoubt,
      box: box?.text,
      boxWasSeen: this.#boxSinceMs !== undefined,
      question,
      working,
      catchingUp: stale || (box !== undefined && (this.#awaitsFirstPrompt || owesReply)),
      hasDraft: box ? this.#boxHoldsText(box, now) : this.#keysRemain(view, job, now),
    };
  }

  /** What a sight says by itself, with no memory of a prompt that was just sent. */
  stateOf({ question, working, catchingUp, box, reader, view }: Sight): AgentState {
    if (question !== undefined) return { state: "blocked", question };
    if (working || catchingUp) return { state: "working" };
    if (this.#rules) return { state: box !== undefined && this.#rules.working ? "idle" : "unknown" };
    if (reader === "shell") return { state: "idle" };
    return { state: reader === "none" && !view.modes.bracketedPaste ? "working" : "unknown" };
  }

  #currentJob(): Job {
    const job = foregroundJob(this.#terminal);
    if (job.id !== this.#job.id) this.#job = { id: job.id, sinceMs: this.#enterAtMs };
    // An agent may be a shell script, but it is never at a shell's prompt.
    return this.#rules ? { ...job, isShell: false } : job;
  }

  #boxHoldsText({ text, cursorAtStart }: InputBox, now: number): boolean {
    // Without colour, only the cursor tells a hint from a line that someone typed.
    if (text !== "") return !(cursorAtStart && this.draft.isEmpty && !text.includes("\n"));
    if (this.#keysMetQuestion || now - this.#keyAtMs > KEY_ECHO_MAX_MS) this.draft.clear();
    return !this.draft.isEmpty;
  }

  #keysRemain(view: ScreenView, job: Job, now: number): boolean {
    if (this.draft.isEmpty) return false;
    const mayBeUsedUp = job.id !== this.#draftJobId || this.#keysMetQuestion || (job.isShell && this.#movedOnSinceKey);
    // A shell draws its prompt first, and only then what was typed ahead.
    const mayYetShow = job.isShell && now - this.#outputAtMs < TYPE_AHEAD_SHOWS_MS;
    return !mayBeUsedUp || mayYetShow || this.draft.showsOn(view);
  }
}
