import type { RunEvent } from "../../client/index.ts";
import type { ToolState } from "../../protocol/run-link.ts";

export type Step = { id: string } & (
  | { type: "text" | "reasoning" | "error"; text: string }
  | { type: "tool"; tool: string; state: ToolState }
);

/** A page that drew all of a long run would stop answering. The end is what matters, and `baton run` has the rest. */
const STEPS_MAX = 500;
const TEXT_MAX_CHARS = 100_000;

/** A run's events, folded into what a person reads. */
export class Steps {
  /** Whether the beginning has been dropped. */
  cut = false;
  readonly #steps = new Map<string, Step>();
  #last?: Step;

  get all(): Step[] {
    return [...this.#steps.values()];
  }

  add({ id, type, data }: RunEvent): void {
    if (type === "error") this.#put({ id: String(id), type, text: data.message });
    if (type !== "message.part.updated") return;
    const { part } = data;
    const last = this.#last;
    if (part.type === "tool" || last?.type !== part.type) this.#put(part);
    else {
      const text = last.text + part.text;
      const tooLong = text.length > 2 * TEXT_MAX_CHARS;
      this.cut ||= tooLong;
      this.#put({ ...last, text: tooLong ? text.slice(-TEXT_MAX_CHARS) : text });
    }
  }

  #put(step: Step): void {
    if (!this.#steps.has(step.id) || this.#last?.id === step.id) this.#last = step;
    this.#steps.set(step.id, step);
    if (this.#steps.size <= STEPS_MAX) return;
    this.#steps.delete(this.#steps.keys().next().value as string);
    this.cut = true;
  }
}
