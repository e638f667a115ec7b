import { isDeepStrictEqual } from "node:util";
import { BatonError } from "../../protocol/errors.ts";
import { HEARTBEAT_MS } from "../../protocol/limits.ts";
import { parseJson } from "../../protocol/parse.ts";
import { type Backend, SANDBOX_LINK_PATH, SandboxDown, type SandboxUp } from "../../protocol/sandbox-link.ts";
import type { Log } from "../contracts.ts";
import { type Handler, SidecarTunnel } from "../http/tunnel.ts";
import { messageOf } from "../log.ts";
import { type Dialler, Link } from "./link.ts";
import { SANDBOX_REDIAL_MS } from "./redial.ts";

export type SandboxHost = {
  log: Log;
  fetch: Handler;
  hello(): Omit<Extract<SandboxUp, { type: "hello" }>, "type">;
  backends(): Promise<Backend[]>;
  welcomed(sandboxId: string): void;
  dial(sessionId: string): void;
  drain(): void;
  saveToken(token: string): Promise<void>;
  refused(refusal: BatonError): void;
};

/** The link to the Sandbox object: presence, requests to dial, and the HTTP tunnel. */
export class SandboxLink {
  readonly #host: SandboxHost;
  readonly #link: Link;
  #tunnel: SidecarTunnel | undefined;
  #lastCause: string | undefined;
  #sentBackends: Backend[] | undefined;
  /** Finds agents that are installed while the sidecar runs. */
  readonly #looking = setInterval(() => this.#later(this.#sendBackends()), HEARTBEAT_MS);

  constructor(dialler: Dialler, host: SandboxHost) {
    this.#host = host;
    this.#link = new Link(dialler, SANDBOX_LINK_PATH, SANDBOX_REDIAL_MS, {
      opened: () => this.#opened(),
      text: (text) => this.#handle(parseJson(SandboxDown, text, "message")),
      binary: (bytes) => this.#tunnel?.receive(bytes),
      down: (cause) => this.#down(cause),
    });
  }

  ensure(): void {
    this.#link.ensure();
  }

  send(message: SandboxUp): void {
    this.#link.send(JSON.stringify(message));
  }

  async close(): Promise<void> {
    clearInterval(this.#looking);
    await this.#link.close();
    this.#tunnel?.close();
  }

  #opened(): void {
    this.#tunnel = new SidecarTunnel((bytes) => this.#link.send(bytes), this.#host.fetch);
    this.send({ type: "hello", ...this.#host.hello() });
    this.#sentBackends = undefined;
    this.#later(this.#sendBackends());
  }

  /** Only on a change, since a message wakes the Sandbox object. */
  async #sendBackends(): Promise<void> {
    const backends = await this.#host.backends();
    if (isDeepStrictEqual(backends, this.#sentBackends)) return;
    this.#sentBackends = backends;
    this.send({ type: "backends", backends });
  }

  #handle(message: SandboxDown): void {
    switch (message.type) {
      case "welcome":
        this.#lastCause = undefined;
        this.#host.log("info", "link.up", { sandboxId: message.sandboxId });
        this.#host.welcomed(message.sandboxId);
        break;
      case "dial":
        this.#host.dial(message.sessionId);
        break;
      case "probe":
        this.send({ type: "alive" });
        break;
      case "drain":
        this.#host.drain();
        break;
      case "token":
        this.#later(this.#host.saveToken(message.token).then(() => this.send({ type: "token-saved" })));
        break;
      default:
        message satisfies never;
    }
  }

  #down(cause: Error): void {
    this.#tunnel?.close();
    this.#tunnel = undefined;
    const reason = messageOf(cause);
    const code = cause instanceof BatonError ? cause.code : undefined;
    // One line for an outage, not one for each dial.
    if (reason !== this.#lastCause) this.#host.log("warn", "link.down", { reason, code });
    this.#lastCause = reason;
    if (cause instanceof BatonError) this.#host.refused(cause);
  }

  #later(work: Promise<void>): void {
    work.catch((error: unknown) => this.#host.log("error", "link.task-failed", { reason: messageOf(error) }));
  }
}
