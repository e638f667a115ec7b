import { BatonError } from "../../protocol/error-table.ts";
import type { Size } from "../../protocol/fields.ts";
import { DEFAULT_SIZE, SECOND_MS } from "../../protocol/limits.ts";
import type { ServerFrame } from "../../protocol/terminal-frames.ts";
import { Emitter } from "./emitter.ts";
import { InputQueue } from "./input-queue.ts";
import { Lease } from "./lease.ts";
import { Link } from "./link.ts";
import type { AttachOptions, ConnectionEvents, Endpoint } from "./options.ts";
import { Acknowledger, OutputCursor } from "./output-cursor.ts";
import { type ConnectionStatus, type Facts, finalStateOf, statusOf } from "./status.ts";
import { Waiters } from "./waiters.ts";

const INPUT_MAX_AGE_MS = 30 * SECOND_MS;

type Frame<Type> = Extract<ServerFrame, { type: Type }>;

/** The half of a connection that listens: it speaks baton.v1 on each new socket, and keeps what the frames say. */
export class Attachment extends Emitter<ConnectionEvents> {
  status: ConnectionStatus;
  protected readonly options: AttachOptions;
  protected readonly link: Link;
  protected readonly input: InputQueue;
  protected readonly lease: Lease;
  protected readonly waiters = new Waiters();
  protected cursor = new OutputCursor();
  protected facts: Facts;
  /** The size that this viewer asks for when it may write. */
  protected wanted?: Size;
  #wantedAtInit?: Size;
  #acks?: Acknowledger;

  constructor({ url, credential, release }: Endpoint, options: AttachOptions) {
    super();
    const { incarnationId, control, take, cols, rows, inputMaxAgeMs = INPUT_MAX_AGE_MS } = options;
    this.options = options;
    if (cols !== undefined || rows !== undefined) {
      this.wanted = { cols: cols ?? DEFAULT_SIZE.cols, rows: rows ?? DEFAULT_SIZE.rows };
    }
    this.facts = { attached: false, sidecarOnline: true, expectsControl: Boolean(control ?? take), incarnationId };
    this.status = statusOf(this.facts);
    this.link = new Link(
      url,
      credential,
      {
        open: () => this.#opened(),
        frame: (frame) => this.#frame(frame),
        binary: (bytes) => this.#output(bytes),
        down: (error, final) => (final ? this.finish({ final: finalStateOf(error), error }) : this.#down(error)),
      },
      options,
    );
    this.lease = new Lease(this.link, release, options);
    this.input = new InputQueue(
      1 + Math.floor(Math.random() * 2 ** 52),
      inputMaxAgeMs,
      (frame) => this.link.send(frame),
      (lost) => this.emit("inputLost", lost),
    );
  }

  #opened(): void {
    const { command, cwd, env, detachTimeoutMs, observe = false } = this.options;
    const { incarnationId, role } = this.facts;
    this.#wantedAtInit = this.wanted;
    this.#acks = new Acknowledger((bytes) => this.link.send({ type: "ack", bytes }));
    this.link.send({
      type: "init",
      ...(this.wanted ?? DEFAULT_SIZE),
      ...(!this.wanted && { keepSize: true }),
      ...(incarnationId ? { resume: { incarnationId, offset: this.cursor.offset } } : { command, cwd, env }),
      ...this.lease.initFields(incarnationId, role ? role === "observer" : observe),
      writer: this.input.writer,
      detachTimeoutMs,
    });
  }

  #output(bytes: Uint8Array): void {
    const { length } = bytes;
    const acks = this.#acks;
    const { screen } = this.options;
    this.cursor.received(length);
    if (screen) screen.write(bytes, () => acks?.drawn(length));
    else acks?.drawn(length);
    this.emit("output", bytes);
  }

  #frame(frame: ServerFrame): void {
    switch (frame.type) {
      case "typed":
        if (frame.resend) this.input.resend(frame.seq, Date.now());
        else this.input.typed(frame.seq);
        this.waiters.check();
        break;
      case "ready": {
        const { incarnationId, kind } = frame;
        const restored = this.facts.restored ?? frame.restored;
        this.lease.take = undefined;
        if (this.wanted !== this.#wantedAtInit) this.#askForSize(frame);
        this.#setRole(frame, { attached: true, sidecarOnline: true, error: undefined, incarnationId, kind, restored });
        break;
      }
      case "role":
        this.#askForSize(frame);
        this.#setRole(frame, {});
        break;
      case "sync":
        this.cursor.sync(frame.offset, frame.repaintBytes);
        this.#setSize(frame);
        break;
      case "size":
        this.#setSize(frame);
        break;
      case "renewed":
        if (frame.control && this.lease.renewed(frame.control)) this.emit("control", frame.control);
        break;
      case "presence": {
        const { type, ...presence } = frame;
        this.update({ presence });
        break;
      }
      case "agent":
        this.update({ agent: { state: frame.state, question: frame.question } });
        break;
      case "sidecar":
        if (!frame.online) this.input.hold();
        this.update({ sidecarOnline: frame.online });
        break;
      case "exit": {
        const { type, ...exit } = frame;
        this.finish({ final: "exited", exit });
        break;
      }
      case "error":
        // Before `ready` a close follows, which the link reports with this for its cause.
        if (this.facts.attached) this.#refused(BatonError.from(frame));
    }
  }

  #askForSize({ role }: Frame<"ready" | "role">): void {
    if (role === "writer" && this.wanted) this.link.send({ type: "resize", ...this.wanted });
  }

  #setSize({ type, ...size }: Frame<"sync" | "size">): void {
    this.emit("size", size);
    this.update({ size: { cols: size.cols, rows: size.rows } });
  }

  #setRole({ role, control, leaseMs }: Frame<"ready" | "role">, facts: Partial<Facts>): void {
    if (role === "observer") {
      this.becomeObserver(facts);
      return;
    }
    if (control) {
      this.lease.granted(control, leaseMs);
      this.emit("control", control);
    }
    this.update({ ...facts, role: "writer", expectsControl: true });
  }

  #refused(error: BatonError): void {
    this.emit("error", error);
    if (!this.lease.take) return;
    this.lease.take = undefined;
    this.becomeObserver({});
  }

  #down(error: BatonError | undefined): void {
    this.#acks?.stop();
    this.lease.pause();
    this.input.hold();
    this.update({ attached: false, sidecarOnline: error?.code !== "NOT_READY", error });
  }

  /** Starts again on a new socket. */
  protected redial(): void {
    this.link.redial();
    this.#down(undefined);
  }

  protected becomeObserver(facts: Partial<Facts>): void {
    const hadControl = this.lease.control !== undefined;
    this.lease.lost();
    this.input.hold();
    this.input.abandon("no-control");
    if (hadControl) this.emit("control", undefined);
    this.update({ ...facts, role: "observer" });
  }

  protected finish(facts: Partial<Facts>): void {
    const { signal } = this.options;
    this.link.close();
    this.lease.pause();
    this.input.abandon("closed");
    this.update({ ...facts, attached: false });
    const { error, state } = this.status;
    const ended = error ?? new BatonError("INVALID_STATE", `The connection has ended: ${state}.`);
    this.waiters.end(signal?.aborted ? signal.reason : ended);
  }

  protected update(facts: Partial<Facts>): void {
    if (this.facts.final) return;
    this.facts = { ...this.facts, ...facts };
    this.status = statusOf(this.facts);
    this.waiters.check();
    this.emit("status", this.status);
  }
}
