import type { SessionUp } from "../../protocol/session-link.ts";
import type { Writer } from "../../protocol/terminal-frames.ts";

const WRITERS_MAX = 10_000;
const REPORT_MS = 20;

/** How far each typist has got, so that input sent again after a drop is typed once. */
export class Writers {
  readonly #send: (message: SessionUp) => void;
  /** The most recent writer is last. */
  readonly #typed = new Map<number, number>();
  readonly #unreported = new Set<number>();
  #report: NodeJS.Timeout | undefined;

  constructor(send: (message: SessionUp) => void) {
    this.#send = send;
  }

  announce({ id, typed }: Writer): void {
    const seq = Math.max(typed, this.#typed.get(id) ?? 0);
    this.#typed.delete(id);
    this.#set(id, seq);
    this.#send({ type: "typed", writer: id, seq, resend: true });
  }

  /** Uses the number up if it is the writer's next, and tells whether it was. */
  take(writer: number, seq: number): boolean {
    const next = seq === (this.#typed.get(writer) ?? 0) + 1;
    if (next) this.#set(writer, seq);
    if (this.#typed.has(writer)) this.#unreported.add(writer);
    this.#report ??= setTimeout(() => this.report(), REPORT_MS);
    return next;
  }

  report(): void {
    clearTimeout(this.#report);
    this.#report = undefined;
    for (const writer of this.#unreported) this.#send({ type: "typed", writer, seq: this.#typed.get(writer) ?? 0 });
    this.#unreported.clear();
  }

  #set(writer: number, seq: number): void {
    this.#typed.set(writer, seq);
    if (this.#typed.size > WRITERS_MAX) this.#typed.delete(this.#typed.keys().next().value as number);
  }
}
