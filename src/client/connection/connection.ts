import { BatonError } from "../../protocol/error-table.ts";
import type { Size } from "../../protocol/fields.ts";
import type { Control } from "../../protocol/interactive.ts";
import { SECOND_MS } from "../../protocol/limits.ts";
import type { CallOptions } from "../http.ts";
import { Attachment } from "./attachment.ts";
import type { Input } from "./input-queue.ts";
import type { AttachOptions, Endpoint } from "./options.ts";
import { OutputCursor } from "./output-cursor.ts";
import type { ConnectionState, ConnectionStatus, Facts } from "./status.ts";

/** Longer than the gateway waits for a sidecar, so that its answer is the one reported. */
const DIAL_PATIENCE_MS = 15 * SECOND_MS;
/** A request that waited out a long outage would take control from someone who has had it since. */
const TAKE_PATIENCE_MS = 30 * SECOND_MS;
/** Input that is unacknowledged for this long makes the connection check that it is alive. */
const INPUT_PATIENCE_MS = 3 * SECOND_MS;

/** A view of one process that outlasts its sockets: output arrives once and in order, and so does input. */
export class TerminalConnection extends Attachment {
  readonly #retryForMs: number;
  readonly #aborted = (): void => this.close();
  #inputTimer?: ReturnType<typeof setTimeout>;

  constructor(endpoint: Endpoint, options: AttachOptions) {
    options.signal?.throwIfAborted();
    super(endpoint, options);
    this.#retryForMs = endpoint.retryForMs;
    if (options.onOutput) this.on("output", options.onOutput);
    options.signal?.addEventListener("abort", this.#aborted);
  }

  get state(): ConnectionState {
    return this.status.state;
  }

  /** The claim that this connection writes under, with its latest expiry. */
  get control(): Control | undefined {
    return this.lease.control;
  }

  /** Control was asked for and the answer is not in yet. Input waits for it. */
  get isTaking(): boolean {
    return this.lease.take !== undefined;
  }

  /** Resolves once the status passes the test, and rejects if the connection ends first. */
  async until(test: (status: ConnectionStatus) => unknown, { signal }: CallOptions = {}): Promise<ConnectionStatus> {
    // Several frames can arrive in one turn, so by the time that the wait ends the status may be another.
    let tested = this.status;
    await this.waiters.add(() => {
      tested = this.status;
      return Boolean(test(tested));
    }, signal);
    return tested;
  }

  /** Resolves when the connection has ended, for whatever reason. */
  ended(options?: CallOptions): Promise<ConnectionStatus> {
    return this.until(() => this.facts.final, options);
  }

  /** Resolves after the first attach. Where a call would stop retrying, closes and rejects. */
  async attached(): Promise<this> {
    const giveUp = (error = new BatonError("TIMEOUT", "The attach timed out.")): void =>
      this.#leave({ final: "failed", error });
    const deadlineMs = Date.now() + this.#retryForMs;
    const timer = setTimeout(() => giveUp(this.status.error), this.#retryForMs + DIAL_PATIENCE_MS);
    const isLast = ({ code }: BatonError): boolean => code === "QUOTA_EXCEEDED" || Date.now() >= deadlineMs;
    try {
      const { role, error } = await this.until(({ role, error }) => role ?? (error && isLast(error)));
      if (role) return this;
      giveUp(error);
      throw error;
    } finally {
      clearTimeout(timer);
    }
  }

  /** Types the data once, or reports it as `inputLost`. False if it was reported at once. */
  write(data: Input): boolean {
    const { final, role = this.options.observe ? "observer" : "writer" } = this.facts;
    if (final || (role === "observer" && !this.isTaking)) {
      this.emit("inputLost", { reason: final ? "closed" : "no-control", data: [data], maybeTyped: false });
      return false;
    }
    const queued = this.input.push(data, Date.now());
    this.#inputTimer ??= setTimeout(() => this.#checkInput(), INPUT_PATIENCE_MS);
    return queued;
  }

  /** Resolves when all input so far has reached the sidecar or been reported. */
  flush({ signal }: CallOptions = {}): Promise<void> {
    return this.waiters.add(() => this.input.oldestAtMs === undefined, signal);
  }

  /** Applied now if this connection may write, and otherwise when it next can. */
  resize({ cols, rows }: Size): void {
    this.wanted = { cols, rows };
    if (this.facts.attached && this.facts.role === "writer") this.link.send({ type: "resize", cols, rows });
  }

  /** Takes control of an interactive session: from whoever has it or, with `ifFree`, only if nobody does. */
  async take({ ifFree, signal }: CallOptions & { ifFree?: boolean } = {}): Promise<void> {
    signal?.throwIfAborted();
    // With no wait where none is needed, so that input written right after this call is held for the answer.
    if (!this.status.presence) await this.until(({ presence }) => presence, { signal });
    const { role, presence } = this.status;
    if (role === "writer" && !this.facts.final) return;
    let refusal = new BatonError("STALE_STATE", "Someone else has control.");
    if (ifFree && presence?.holder) throw refusal;
    this.lease.ask(ifFree ? presence?.generation : undefined);
    const stopListening = this.on("error", (error) => {
      refusal = error;
    });
    const timeout = AbortSignal.timeout(TAKE_PATIENCE_MS);
    try {
      await this.waiters.add(() => !this.lease.take, signal ? AbortSignal.any([signal, timeout]) : timeout);
    } catch (error) {
      this.release();
      throw timeout.aborted ? new BatonError("TIMEOUT", "No answer came to the request for control.") : error;
    } finally {
      stopListening();
    }
    if (this.facts.role !== "writer") throw refusal;
  }

  /** Gives up control and goes on watching. */
  release(): void {
    if (!this.facts.final && this.lease.release()) this.becomeObserver({ expectsControl: false });
  }

  /** Ends the process. */
  kill(): void {
    if (this.state !== "live") throw new BatonError("INVALID_STATE", `The connection is ${this.state}, not live.`);
    this.link.send({ type: "close" });
  }

  /** Has the whole screen drawn again, for a viewer that drew something else over it. */
  repaint(): void {
    if (this.facts.final) return;
    this.cursor = new OutputCursor();
    if (this.link.isOpen) this.redial();
  }

  /** Checks the connection now. Call it when the network or the page comes back. */
  wake(): void {
    this.link.probe();
  }

  /** Detaches, and gives up a claim that this connection took. The process goes on. */
  close(): void {
    this.#leave({ final: "closed", error: undefined });
  }

  [Symbol.dispose](): void {
    this.close();
  }

  protected override finish(facts: Partial<Facts>): void {
    this.options.signal?.removeEventListener("abort", this.#aborted);
    clearTimeout(this.#inputTimer);
    super.finish(facts);
  }

  #leave(facts: Partial<Facts>): void {
    if (this.facts.final) return;
    if (!this.lease.isBorrowed) this.lease.release();
    this.finish(facts);
  }

  #checkInput(): void {
    const { oldestAtMs } = this.input;
    const waiting = oldestAtMs !== undefined;
    this.#inputTimer = waiting ? setTimeout(() => this.#checkInput(), INPUT_PATIENCE_MS) : undefined;
    if (waiting && this.link.isOpen && Date.now() - oldestAtMs >= INPUT_PATIENCE_MS) this.link.probe();
  }
}
