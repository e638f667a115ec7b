import type { AgentState } from "../../../protocol/interactive.ts";
import type { DrivenTerminal, ScreenView } from "../contracts.ts";
import { Draft } from "./draft.ts";
import { commonQuestion, endsInPrompt, foot, quote, type ScreenRules } from "./screen-rules.ts";
import { foregroundJob, isReading, type Job } from "./tty.ts";

const PASTE_OFF = "\x1b[?2004l";
/** How long a shell may take to show that it has read an Enter. */
const ENTER_ECHO_MAX_MS = 1000;

/** One look at the terminal. */
export interface Sight {
  view: ScreenView;
  job: Job;
  /** Since the Enter that started this job. */
  jobAgeMs: number;
  quietMs: number;
  /** Who reads: a shell at its prompt, a program that reads lines, a TUI, or nobody as far as can be told. */
  reader: "shell" | "lines" | "tui" | "none";
  /** The input box's text, if the rules know the box and it is on screen. */
  box: string | undefined;
  question: string | undefined;
  working: boolean;
  hasDraft: boolean;
}

/** Watches a terminal's input and output, cheaply, and works out on request what its program is waiting for. */
export class Observer {
  readonly draft = new Draft();
  readonly #terminal: DrivenTerminal;
  readonly #rules: ScreenRules | undefined;
  readonly #decoder = new TextDecoder();
  #outputAtMs = performance.now();
  #enterAtMs = performance.now();
  /** What the shell will print once it has read the last Enter. Until then its screen is stale. */
  #enterEcho: string | undefined;
  #job = { id: "", sinceMs: 0 };
  #draftJobId = "";
  #lineFedSinceKey = false;
  #wasBlocked = false;
  #keysMetQuestion = false;
  #wake: (() => void) | undefined;

  /** `rules` is undefined for a shell, in which anything may run. */
  constructor(terminal: DrivenTerminal, rules: ScreenRules | undefined) {
    this.#terminal = terminal;
    this.#rules = rules;
  }

  get outputAtMs(): number {
    return this.#outputAtMs;
  }

  sawOutput(bytes: Uint8Array): void {
    this.#outputAtMs = performance.now();
    if (!this.draft.isEmpty) this.#lineFedSinceKey ||= bytes.includes(0x0a);
    if (this.#enterEcho && Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).includes(this.#enterEcho)) {
      this.#enterEcho = undefined;
    }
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
    this.#lineFedSinceKey = false;
    if (submitted) this.entered(false);
    return submitted;
  }

  entered(pasteWasOn: boolean): void {
    const { isShell } = this.#currentJob();
    this.#enterAtMs = performance.now();
    this.#enterEcho = isShell ? (pasteWasOn ? PASTE_OFF : "\n") : undefined;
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
    const stale = this.#enterEcho !== undefined && performance.now() - this.#enterAtMs < ENTER_ECHO_MAX_MS;
    const view = this.#terminal.screen.view();
    const job = this.#currentJob();
    const reader = stale ? "none" : this.#reader(view, job);
    const box = this.#rules?.inputBox?.(view, this.#terminal.screen);
    const atShellPrompt = reader === "shell" && view.modes.bracketedPaste;
    const question = stale || atShellPrompt || box !== undefined ? undefined : this.#question(view);
    this.#wasBlocked = question !== undefined;
    const now = performance.now();
    return {
      view,
      job,
      jobAgeMs: now - (job.isShell ? this.#enterAtMs : this.#job.sinceMs),
      quietMs: now - this.#outputAtMs,
      reader,
      box,
      question,
      working: this.#rules?.working?.test(foot(view).join("\n")) ?? false,
      hasDraft: box === undefined ? this.#keysRemain(view, job) : box !== "",
    };
  }

  /** What a sight says by itself, with no memory of a prompt that was just sent. */
  stateOf({ question, working, box, reader, view }: Sight): AgentState {
    if (question !== undefined) return { state: "blocked", question };
    if (working) return { state: "working" };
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

  #reader(view: ScreenView, job: Job): Sight["reader"] {
    if (view.modes.bracketedPaste) return job.isShell ? "shell" : "tui";
    if (endsInPrompt(view)) return job.isShell ? "shell" : "lines";
    return isReading(job, this.#terminal.ttyPath) ? "lines" : "none";
  }

  #question(view: ScreenView): string | undefined {
    const lines = foot(view);
    return this.#rules?.blocked?.test(lines.join("\n")) ? quote(lines) : commonQuestion(view);
  }

  #keysRemain(view: ScreenView, job: Job): boolean {
    if (this.draft.isEmpty) return false;
    const mayBeUsedUp = job.id !== this.#draftJobId || this.#keysMetQuestion || (job.isShell && this.#lineFedSinceKey);
    return !mayBeUsedUp || this.draft.showsOn(view);
  }
}
