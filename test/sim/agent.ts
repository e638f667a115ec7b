import { TEXT_MAX_CHARS } from "../../src/protocol/limits.ts";
import type { RunEnd } from "../../src/protocol/run-link.ts";
import { type Execution, failed } from "../../src/sidecar/runs/execution.ts";
import type { Clock } from "./clock.ts";
import type { TurnRecord } from "./history.ts";

const OPTIONS = (["allow_once", "allow_always", "deny"] as const).map((value) => ({ value, label: value }));

/** An agent in one turn, which speaks and asks when it is told to, and is slow to stop. */
export class Agent {
  readonly record: TurnRecord;
  readonly ended: Promise<RunEnd>;
  readonly #clock: Clock;
  readonly #execution: Execution;
  readonly #end: (end: RunEnd) => void;
  readonly #asking: AbortController[] = [];

  constructor(clock: Clock, execution: Execution) {
    const { promise, resolve } = Promise.withResolvers<RunEnd>();
    this.#clock = clock;
    this.#execution = execution;
    this.ended = promise;
    this.#end = resolve;
    this.record = { prompt: execution.action.text, said: [], questions: [] };
    execution.signal.addEventListener("abort", () => {
      if (this.record.end) return;
      this.record.stoppedAtMs = clock.nowMs;
      setTimeout(() => this.finish("cancelled"), clock.random() * 500);
    });
    execution.report({ type: "processing", conversationId: "conversation" });
    this.say();
    if (clock.chance(0.3)) this.ask();
    if (clock.chance(0.4)) setTimeout(() => this.finish("completed"), clock.random() * 500);
  }

  /** Each piece is one event, and no two are alike. */
  say(chars = 0): void {
    const { prompt, said, end } = this.record;
    if (end) return;
    const text = `${prompt}${said.length} `.padEnd(Math.min(chars, TEXT_MAX_CHARS), ".");
    said.push({ text, atMs: this.#clock.nowMs });
    this.#execution.say("text", text);
    if (chars > text.length) this.say(chars - text.length);
  }

  ask(): void {
    const { prompt, questions, end } = this.record;
    if (end) return;
    const question: TurnRecord["questions"][number] = { title: `${prompt}${questions.length}?` };
    const asking = new AbortController();
    questions.push(question);
    this.#asking.push(asking);
    const subject = { type: "command", command: "true" } as const;
    void this.#execution.ask({ title: question.title, subject, options: OPTIONS }, asking.signal).then((grant) => {
      question.got = grant ?? "nothing";
    });
  }

  withdraw(): void {
    this.#asking.pop()?.abort();
  }

  finish(status: RunEnd["status"]): void {
    this.record.end ??= status;
    this.#end(status === "failed" ? failed("EXECUTION_FAILED", "The agent gave up.") : { status });
  }
}
