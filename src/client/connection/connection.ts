import { BatonError } from "../../protocol/error-table.ts";
import type { Size } from "../../protocol/fields.ts";
import type { Control } from "../../protocol/interactive.ts";
import { DEFAULT_SIZE, SECOND_MS } from "../../protocol/limits.ts";
import type { ServerFrame, Take } from "../../protocol/terminal-frames.ts";
import type { CallOptions } from "../http.ts";
import { randomId } from "../ids.ts";
import { Emitter } from "./emitter.ts";
import { type Input, InputQueue } from "./input-queue.ts";
import { Lease } from "./lease.ts";
import { Link } from "./link.ts";
import type { AttachOptions, ConnectionEvents, Endpoint } from "./options.ts";
import { Acknowledger, OutputCursor } from "./output-cursor.ts";
import { type ConnectionState, type ConnectionStatus, type Facts, finalStateOf, statusOf } from "./status.ts";
import { Waiters } from "./waiters.ts";

export type { AttachOptions } from "./options.ts";

const LEASE_SECONDS = 60;
const INPUT_MAX_AGE_MS = 30 * SECOND_MS;
/** Input that is unacknowledged for this long makes the connection check that it is alive. */
const INPUT_PATIENCE_MS = 3 * SECOND_MS;

/** A view of one process that outlasts its sockets: output arrives once and in order, and so does input. */
export class TerminalConnection extends Emitter<ConnectionEvents> {
  status: ConnectionStatus;
  readonly #endpoint: Endpoint;
  readonly #options: AttachOptions;
  readonly #link: Link;
  readonly #input: InputQueue;
  readonly #lease: Lease;
  readonly #cursor = new OutputCursor();
  readonly #waiters = new Waiters();
  #facts: Facts;
  #acks?: Acknowledger;
  /** The size that this viewer wants. Without one it never resizes a process that is already running. */
  #wanted?: Size;
  #inputTimer?: ReturnType<typeof setTimeout>;

  constructor(endpoint: Endpoint, options: AttachOptions) {
    super();
    const { incarnationId, control, take, cols, rows, signal, inputMaxAgeMs = INPUT_MAX_AGE_MS } = options;
    signal?.throwIfAborted();
    this.#endpoint = endpoint;
    this.#options = options;
    if (cols !== undefined || rows !== undefined) {
      this.#wanted = { cols: cols ?? DEFAULT_SIZE.cols, rows: rows ?? DEFAULT_SIZE.rows };
    }
    this.#facts = { attached: false, sidecarOnline: true, expectsControl: Boolean(control ?? take), incarnationId };
    this.status = statusOf(this.#facts);
    this.#lease = new Lease(control, () => this.#link.send({ type: "renew" }));
    if (take) this.#lease.take = this.#newTake();
    this.#input = new InputQueue(
      1 + Math.floor(Math.random() * 2 ** 52),
      inputMaxAgeMs,
      (frame) => this.#link.send(frame),
      (lost) => this.emit("inputLost", lost),
    );
    this.#link = new Link(
      endpoint.url,
      endpoint.credential,
      {
        open: () => this.#opened(),
        frame: (frame) => this.#frame(frame),
        binary: (bytes) => this.#output(bytes),
        down: (error, final) => this.#down(error, final),
      },
      options,
    );
    if (options.onOutput) this.on("output", options.onOutput);
    signal?.addEventListener("abort", this.#aborted);
  }

  get state(): ConnectionState {
    return this.status.state;
  }

  /** The claim that this connection writes under, with its latest expiry. */
  get control(): Control | undefined {
    return this.#lease.control;
  }

  /** Resolves once the status passes the test, and rejects if the connection ends first. */
  until(test: (status: ConnectionStatus) => unknown, { signal }: CallOptions = {}): Promise<ConnectionStatus> {
    return this.#waiters.add(() => Boolean(test(this.status)), signal).then(() => this.status);
  }

  /** Resolves when the connection has ended, for whatever reason. */
  ended(options?: CallOptions): Promise<ConnectionStatus> {
    return this.until(() => this.#facts.final, options);
  }

  /** Resolves after the first attach. If that takes longer than a call would retry, closes and rejects. */
  async attached(): Promise<this> {
    const patienceMs = Math.max(this.#endpoint.retryForMs, 15 * SECOND_MS);
    const timer = setTimeout(() => {
      this.#leave({ final: "failed", error: this.status.error ?? new BatonError("TIMEOUT", "The attach timed out.") });
    }, patienceMs);
    await this.until(({ role }) => role).finally(() => clearTimeout(timer));
    return this;
  }

  /** Types the data once, or reports it as `inputLost`. False if it was reported at once. */
  write(data: Input): boolean {
    const { final, role = this.#options.observe ? "observer" : "writer" } = this.#facts;
    if (final || (role === "observer" && !this.#lease.take)) {
      this.emit("inputLost", { reason: final ? "closed" : "no-control", data: [data], maybeTyped: false });
      return false;
    }
    const queued = this.#input.push(data, Date.now());
    this.#inputTimer ??= setTimeout(() => this.#checkInput(), INPUT_PATIENCE_MS);
    return queued;
  }

  /** Resolves when all input so far has reached the sidecar or been reported. */
  flush({ signal }: CallOptions = {}): Promise<void> {
    return this.#waiters.add(() => this.#input.oldestAtMs === undefined, signal);
  }

  /** Applied now if this connection may write, and otherwise when it next can. */
  resize({ cols, rows }: Size): void {
    this.#wanted = { cols, rows };
    if (this.#facts.attached && this.#facts.role === "writer") this.#link.send({ type: "resize", cols, rows });
  }

  /** Takes control of an interactive session, from whoever has it. */
  async take({ signal }: CallOptions = {}): Promise<void> {
    await this.until(({ role }) => role, { signal });
    if (this.#facts.role === "writer") return;
    if (!this.#lease.take) {
      this.#lease.take = this.#newTake();
      if (this.#link.isOpen) this.#link.send({ type: "take", ...this.#lease.take });
    }
    let refusal = new BatonError("STALE_STATE", "Someone else took control first.");
    const stopListening = this.on("error", (error) => {
      refusal = error;
    });
    // A request that waited out a long outage would take control from someone who has had it since.
    const timeout = AbortSignal.timeout(INPUT_MAX_AGE_MS);
    try {
      await this.#waiters.add(() => !this.#lease.take, signal ? AbortSignal.any([signal, timeout]) : timeout);
    } catch (error) {
      this.release();
      throw error === timeout.reason ? new BatonError("TIMEOUT", "No answer to the request for control.") : error;
    } finally {
      stopListening();
    }
    if (!this.control) throw refusal;
  }

  /** Gives up control and goes on watching. */
  release(): void {
    const { control, take } = this.#lease;
    if (!control && !take) return;
    if (this.#link.isOpen) this.#link.send({ type: "release" });
    // If this fails too, the lease runs out.
    else if (control) this.#endpoint.release(control).catch(() => {});
    this.#lease.take = undefined;
    this.#becomeObserver({ expectsControl: false });
  }

  /** Ends the process. */
  kill(): void {
    if (this.state !== "live") throw new BatonError("INVALID_STATE", `The connection is ${this.state}, not live.`);
    this.#link.send({ type: "close" });
  }

  /** Checks the connection now. Call it when the network or the page comes back. */
  wake(): void {
    this.#link.probe();
  }

  /** Detaches, and gives up a claim that this connection took. The process goes on. */
  close(): void {
    this.#leave({ final: "closed", error: undefined });
  }

  [Symbol.dispose](): void {
    this.close();
  }

  readonly #aborted = (): void => this.close();

  #newTake(): Take {
    const { holderId = "terminal", leaseSeconds = LEASE_SECONDS } = this.#options;
    return { operationId: randomId("take"), holderId, leaseSeconds };
  }

  #opened(): void {
    const { command, cwd, env, detachTimeoutMs, observe = false } = this.#options;
    const { incarnationId, role, size } = this.#facts;
    this.#acks = new Acknowledger((bytes) => this.#link.send({ type: "ack", bytes }));
    this.#link.send({
      type: "init",
      ...(this.#wanted ?? size ?? DEFAULT_SIZE),
      ...(incarnationId ? { resume: { incarnationId, offset: this.#cursor.offset } } : { command, cwd, env }),
      ...this.#lease.initFields(incarnationId, role ? role === "observer" : observe),
      writer: this.#input.writer,
      detachTimeoutMs,
    });
  }

  #output(bytes: Uint8Array): void {
    const { length } = bytes;
    const acks = this.#acks;
    const { screen } = this.#options;
    this.#cursor.received(length);
    this.emit("output", bytes);
    if (screen) screen.write(bytes, () => acks?.drawn(length));
    else acks?.drawn(length);
  }

  #frame(frame: ServerFrame): void {
    switch (frame.type) {
      case "typed":
        if (frame.resend) this.#input.resend(frame.seq, Date.now());
        else this.#input.typed(frame.seq);
        this.#waiters.check();
        break;
      case "ready": {
        const { incarnationId, kind } = frame;
        const restored = this.#facts.restored ?? frame.restored;
        this.#lease.take = undefined;
        this.#setRole(frame, {
          attached: true,
          sidecarOnline: true,
          error: undefined,
          incarnationId,
          kind,
          restored,
        });
        break;
      }
      case "role":
        if (frame.role === "writer" && this.#wanted) this.#link.send({ type: "resize", ...this.#wanted });
        this.#setRole(frame, {});
        break;
      case "sync":
      case "size": {
        const { cols, rows } = frame;
        if (frame.type === "sync") this.#cursor.sync(frame.offset, frame.repaintBytes);
        this.emit("size", { cols, rows, ...(frame.type === "sync" && { repaintBytes: frame.repaintBytes }) });
        this.#update({ size: { cols, rows } });
        break;
      }
      case "renewed":
        if (!frame.control || !this.control) return;
        this.#lease.control = frame.control;
        this.emit("control", frame.control);
        break;
      case "presence": {
        const { type, ...presence } = frame;
        this.#update({ presence });
        break;
      }
      case "agent":
        this.#update({ agent: { state: frame.state, question: frame.question } });
        break;
      case "sidecar":
        if (!frame.online) this.#input.hold();
        this.#update({ sidecarOnline: frame.online });
        break;
      case "exit":
        this.#finish({
          final: "exited",
          exit: { exitCode: frame.exitCode, exitSignal: frame.exitSignal, reason: frame.reason },
        });
        break;
      case "error":
        if (!this.#facts.attached) return;
        this.emit("error", BatonError.from(frame));
        if (!this.#lease.take) return;
        this.#lease.take = undefined;
        this.#becomeObserver({});
        break;
    }
  }

  #setRole({ role, control, leaseMs }: Extract<ServerFrame, { type: "ready" | "role" }>, facts: Partial<Facts>): void {
    if (role === "observer") {
      this.#becomeObserver(facts);
      return;
    }
    if (control) {
      this.#lease.granted(control, leaseMs);
      this.emit("control", control);
    }
    this.#update({ ...facts, role: "writer", expectsControl: true });
  }

  #becomeObserver(facts: Partial<Facts>): void {
    const hadControl = this.control !== undefined;
    this.#lease.lost();
    this.#input.hold();
    this.#input.abandon("no-control");
    if (hadControl) this.emit("control", undefined);
    this.#update({ ...facts, role: "observer" });
  }

  #checkInput(): void {
    const { oldestAtMs } = this.#input;
    const waiting = oldestAtMs !== undefined;
    this.#inputTimer = waiting ? setTimeout(() => this.#checkInput(), INPUT_PATIENCE_MS) : undefined;
    if (waiting && Date.now() - oldestAtMs >= INPUT_PATIENCE_MS) this.#link.probe();
  }

  #down(error: BatonError, final: boolean): void {
    if (final) {
      this.#finish({ final: finalStateOf(error), error });
      return;
    }
    this.#acks?.stop();
    this.#lease.pause();
    this.#input.hold();
    this.#update({ attached: false, sidecarOnline: error.code !== "NOT_READY", error });
  }

  #leave(facts: Partial<Facts>): void {
    if (this.#facts.final) return;
    const { taken, take, control } = this.#lease;
    if (this.#link.isOpen && (taken || take)) this.#link.send({ type: "release" });
    else if (taken && control) this.#endpoint.release(control).catch(() => {});
    this.#finish(facts);
  }

  #finish(facts: Partial<Facts>): void {
    const { signal } = this.#options;
    signal?.removeEventListener("abort", this.#aborted);
    clearTimeout(this.#inputTimer);
    this.#link.close();
    this.#lease.pause();
    this.#input.abandon("closed");
    this.#update({ ...facts, attached: false });
    const ended = this.status.error ?? new BatonError("INVALID_STATE", `The connection has ended: ${this.state}.`);
    this.#waiters.end(signal?.aborted ? signal.reason : ended);
  }

  #update(facts: Partial<Facts>): void {
    if (this.#facts.final) return;
    this.#facts = { ...this.#facts, ...facts };
    this.status = statusOf(this.#facts);
    this.#waiters.check();
    this.emit("status", this.status);
  }
}
