import { BatonError } from "../../protocol/errors.ts";
import { HEARTBEAT_MS, MINUTE_MS } from "../../protocol/limits.ts";
import { parseJson } from "../../protocol/parse.ts";
import { sessionLinkPath } from "../../protocol/sandbox-link.ts";
import { type Action, SessionDown, type SessionUp, type StartAction } from "../../protocol/session-link.ts";
import { decodeInput } from "../../protocol/session-link-frames.ts";
import { type Dialler, Link } from "../links/link.ts";
import { SESSION_REDIAL_MS } from "../links/redial.ts";
import { messageOf } from "../log.ts";
import type { Agents } from "../runs/agents.ts";
import { RunSlot } from "../runs/slot.ts";
import { Attempts } from "./attempts.ts";
import { type SlotHost, TerminalSlot } from "./terminal-slot.ts";

/** How long an exited terminal can still be read. */
const EXITED_RETENTION_MS = 5 * MINUTE_MS;
/** A link that lasts this long is alive, so what was sent on it has arrived. */
const IDLE_LINK_MS = 2 * HEARTBEAT_MS;

export type SessionServices = Pick<SlotHost, "launcher" | "harnesses" | "log" | "secrets" | "record"> & {
  dialler: Dialler;
  agents: Agents;
  /** Its terminal exited, an attempt was settled, or it hung up. */
  changed(session: Session): void;
};

/** One session: its link to the Session object, the attempts that came over it, and what they act on. */
export class Session {
  readonly id: string;
  readonly slot: TerminalSlot;
  readonly runs: RunSlot;
  hungUp = false;
  readonly #services: SessionServices;
  readonly #link: Link;
  readonly #attempts: Attempts;
  /** What arrived during a start, which must find its process there. */
  #afterStart: (() => void)[] | undefined;
  #starting: Promise<void> | undefined;
  #linkCount = 0;
  #idle: NodeJS.Timeout | undefined;

  constructor(id: string, services: SessionServices) {
    this.id = id;
    this.#services = services;
    const send = (message: SessionUp): void => this.#link.send(JSON.stringify(message));
    this.#link = new Link(services.dialler, sessionLinkPath(id), SESSION_REDIAL_MS, {
      opened: () => {
        send({ type: "hello", incarnationId: this.slot.incarnationId, attempts: this.#attempts.unsettled });
        this.#attempts.reportAll();
        this.slot.linked();
        this.runs.linked();
        this.#review();
      },
      text: (text) => this.#handle(parseJson(SessionDown, text, "message")),
      binary: (bytes) => {
        const frame = decodeInput(bytes);
        this.#onThisLink(() => this.slot.input(frame));
      },
      down: (cause) => this.#down(cause),
    });
    this.#attempts = new Attempts(send, (error) =>
      services.log("error", "attempt.failed", { sessionId: id, reason: messageOf(error) }),
    );
    this.slot = new TerminalSlot({
      ...services,
      sessionId: id,
      send,
      sendBinary: (bytes, written) => this.#link.send(bytes, written),
      exited: () => this.#review(),
    });
    this.runs = new RunSlot({
      sessionId: id,
      agents: services.agents,
      send: (message) => this.#link.send(message),
      changed: () => this.#review(),
    });
  }

  /** Whether it has a process, or an outcome that the gateway has yet to store. */
  get isBusy(): boolean {
    return this.slot.isLive || this.runs.isBusy || this.#attempts.count > 0;
  }

  get isLinked(): boolean {
    return this.#link.isOpen;
  }

  ensureLink(): void {
    this.#link.ensure();
    this.#review();
  }

  forgetScreen(): void {
    this.slot.forgetScreen();
    this.#review();
  }

  /** Ends its process, and reports that if it is linked. */
  async stop(): Promise<void> {
    await this.#starting;
    await Promise.all([this.slot.terminal?.stop(), this.runs.stop()]);
  }

  async hangUp(): Promise<void> {
    if (this.hungUp) return;
    this.hungUp = true;
    this.forgetScreen();
    await this.#link.close();
  }

  #handle(message: SessionDown): void {
    switch (message.type) {
      case "attempt":
        this.#attempt(message.attempt, message.action);
        break;
      case "settled":
        this.#attempts.settle(message.attempt);
        this.#review();
        break;
      case "run-stored":
      case "run-cancel":
      case "run-forget":
        this.#inOrder(() => this.runs.handle(message));
        break;
      case "fence":
        this.#inOrder(() => this.slot.handle(message));
        break;
      default:
        this.#onThisLink(() => this.slot.handle(message));
    }
  }

  #attempt(attempt: number, action: Action): void {
    const perform = async (): Promise<unknown> => {
      if (action.kind === "run" || action.kind === "answer") return this.runs.perform(action);
      return action.kind === "start" ? this.#start(action) : this.slot.perform(action);
    };
    void this.#attempts.run(attempt, () => new Promise((resolve) => this.#inOrder(() => resolve(perform()))));
    this.#review();
  }

  #start(action: StartAction): Promise<unknown> {
    const waiting: (() => void)[] = [];
    this.#afterStart = waiting;
    const start = (): unknown => this.slot.perform(action);
    // The gateway starts nothing beside a live run, so any that is here was erased while the link was down.
    const started = Promise.resolve(this.runs.isBusy ? this.runs.stop().then(start) : start());
    // The outcome goes out in this turn of the loop, so it precedes the answer to whatever waited.
    const next = (): Promise<void> => new Promise((resolve) => setImmediate(resolve));
    this.#starting = started.then(next, next).then(() => {
      this.#afterStart = undefined;
      for (const work of waiting) this.#inOrder(work);
    });
    return started;
  }

  #inOrder(work: () => void): void {
    if (this.#afterStart) this.#afterStart.push(work);
    else work();
  }

  /** For what means nothing once the link that it came on has gone. */
  #onThisLink(work: () => void): void {
    const linkCount = this.#linkCount;
    this.#inOrder(() => linkCount === this.#linkCount && work());
  }

  #down(cause: Error): void {
    this.#linkCount++;
    this.slot.unlinked();
    if (cause instanceof BatonError && cause.status === 404) {
      // The session is deleted, so nobody could reach its process again.
      void this.stop().then(() => this.hangUp());
    } else if (this.slot.incarnationId) {
      this.#review();
    }
  }

  /** Hangs up in time unless there is work, or an exit that the gateway may not have heard of. */
  #review(): void {
    clearTimeout(this.#idle);
    const unheard = this.slot.incarnationId !== undefined && !this.#link.isOpen;
    if (!this.hungUp && !this.isBusy && !unheard) {
      this.#idle = setTimeout(() => void this.hangUp(), this.slot.terminal ? EXITED_RETENTION_MS : IDLE_LINK_MS);
    }
    this.#services.changed(this);
  }
}
