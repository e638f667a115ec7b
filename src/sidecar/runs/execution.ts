import { randomUUID } from "node:crypto";
import { BatonError } from "../../protocol/errors.ts";
import type { Grant } from "../../protocol/run-interactions.ts";
import { OPEN_QUESTIONS_MAX, OUTPUT_LIMIT, RUN_LOG_MAX_BYTES } from "../../protocol/run-limits.ts";
import { type Question, type RunAction, type RunEnd, type RunError, RunReport } from "../../protocol/run-link.ts";
import type { Redactor } from "../redact/redactor.ts";
import { Fitter } from "./fit.ts";
import { Outbox } from "./outbox.ts";
import { Speech, type Spoken } from "./speech.ts";

export const failed = (code: RunError["code"], message: string): RunEnd => ({
  status: "failed",
  error: { code, message },
});

/** One run on the sidecar: what it reports, what it has asked, and whether it was told to stop. */
export class Execution {
  readonly action: RunAction;
  readonly outbox: Outbox;
  readonly fit: Fitter;
  phase: "preparing" | "queued" | "running" | "ended" = "preparing";
  /** How it is to end, once it has been stopped. */
  stoppedAs: RunEnd | undefined;
  readonly #stop = new AbortController();
  readonly #questions = new Map<string, (grant: Grant | undefined) => void>();
  readonly #redactor: Redactor;
  readonly #speech: Speech;
  #spoken = false;
  #idle: NodeJS.Timeout | undefined;
  #lifetime: NodeJS.Timeout | undefined;

  constructor(action: RunAction, redactor: Redactor, send: (message: string) => void) {
    this.action = action;
    this.outbox = new Outbox(action.incarnationId, send);
    this.#redactor = redactor;
    // A guess by shape could spoil a result, or hide part of a command from the person who is asked about it.
    this.fit = new Fitter(redactor.byValue);
    this.#speech = new Speech(redactor.byValue, (type, text) => {
      this.#add({ type, text }, !this.#spoken);
      this.#spoken = true;
    });
  }

  get signal(): AbortSignal {
    return this.#stop.signal;
  }

  begin(): void {
    const { idleTimeoutMs, lifetimeMs } = this.action.limits;
    const limit = (ms: number, what: string): NodeJS.Timeout | undefined =>
      ms > 0 ? setTimeout(() => this.stop(failed("TIMEOUT", what)), Math.min(ms, 2 ** 31 - 1)) : undefined;
    this.#idle = limit(idleTimeoutMs, "The run was stopped, having been silent for the gateway's idle timeout.");
    this.#lifetime = limit(lifetimeMs, "The run was stopped at the gateway's limit on a process's lifetime.");
    this.phase = "running";
    this.report({ type: "started" });
  }

  /** A report that the gateway would refuse would cost the link, again on every redial, so it fails the run instead. */
  report(report: RunReport): void {
    const fault = RunReport.safeParse(report).error?.issues[0];
    if (fault) this.stop(failed("EXECUTION_FAILED", `The agent sent an unfit ${report.type}: ${fault.message}`));
    else this.#add(report, report.type !== "tool");
  }

  say(type: Spoken, chunk: string): void {
    this.#speech.add(type, chunk);
  }

  /** What was being said is over, so its last letters are not the start of a secret. */
  endSpeech(): void {
    this.#speech.end();
  }

  /** Waits for the answer. Nothing means that the question was dismissed, or is moot. */
  ask(question: Omit<Question, "id">, withdrawn: AbortSignal): Promise<Grant | undefined> {
    if (this.signal.aborted || withdrawn.aborted || this.phase !== "running") return Promise.resolve(undefined);
    if (!this.action.asks || this.#questions.size >= OPEN_QUESTIONS_MAX) return Promise.resolve("deny");
    this.endSpeech();
    const id = `ask-${randomUUID()}`;
    const answer = new Promise<Grant | undefined>((resolve) => this.#questions.set(id, resolve));
    withdrawn.addEventListener("abort", () => {
      if (this.#settle(id, undefined)) this.report({ type: "withdrawn", id });
    });
    this.report({ type: "asked", id, ...question });
    return answer;
  }

  answer(id: string, grant: Grant | undefined): void {
    if (!this.#settle(id, grant)) throw new BatonError("INTERACTION_NOT_FOUND", "The agent no longer waits for this.");
    this.#idle?.refresh();
  }

  /** The first reason stands. */
  stop(end: RunEnd): void {
    this.stoppedAs ??= end;
    this.#stop.abort();
    this.#dismissQuestions();
  }

  end(end: RunEnd): void {
    if (this.phase === "ended") return;
    this.endSpeech();
    this.phase = "ended";
    clearTimeout(this.#idle);
    clearTimeout(this.#lifetime);
    this.#dismissQuestions();
    const { error, ...rest } = this.stoppedAs ? { usage: end.usage, ...this.stoppedAs } : end;
    const told = error && { ...error, message: new Fitter(this.#redactor).text(error.message) };
    this.outbox.add({ type: "end", ...rest, error: told }, true);
  }

  #add(report: RunReport, urgent: boolean): void {
    if (this.phase === "ended" || this.outbox.bytes > RUN_LOG_MAX_BYTES) return;
    this.#idle?.refresh();
    this.outbox.add(report, urgent);
    if (this.outbox.bytes > RUN_LOG_MAX_BYTES) this.stop({ status: "failed", error: OUTPUT_LIMIT });
  }

  #settle(id: string, grant: Grant | undefined): boolean {
    this.#questions.get(id)?.(grant);
    return this.#questions.delete(id);
  }

  #dismissQuestions(): void {
    for (const id of this.#questions.keys()) this.#settle(id, undefined);
  }
}
