import { sendsHeaders } from "#websocket";
import type { OutputPage, OutputQuery, ScreenAnswer } from "../protocol/driving.ts";
import type { Size } from "../protocol/fields.ts";
import type { Control } from "../protocol/interactive.ts";
import type { TerminalInfo } from "../protocol/terminals.ts";
import { Claim } from "./claim.ts";
import { TerminalConnection } from "./connection/connection.ts";
import type { AttachOptions } from "./connection/options.ts";
import { Credential } from "./credential.ts";
import type { CallOptions, Http } from "./http.ts";
import { segment } from "./ids.ts";
import type { Sandbox } from "./sandbox.ts";
import { type SendAnswer, type SendOptions, send } from "./send.ts";
import { createShare, type Share, type ShareOptions } from "./share.ts";

type ReadOptions = CallOptions & { incarnationId?: string };

/** The terminal of a session, plain or interactive. */
export class Terminal {
  readonly sandbox: Sandbox;
  readonly id: string;
  /** Calls under `/terminals/:id`. */
  readonly http: Http;

  constructor(sandbox: Sandbox, id: string) {
    this.sandbox = sandbox;
    this.id = id;
    this.http = sandbox.runtime.under(`/terminals/${segment(id)}`);
  }

  info(options?: CallOptions): Promise<TerminalInfo> {
    return this.http.data("GET", "", options);
  }

  /** Begins to attach, and keeps trying until it is closed. Follow its `status`. */
  connect(options: AttachOptions = {}): TerminalConnection {
    const release = async (control: Control): Promise<boolean> =>
      new Claim(await this.sandbox.session(this.id), control).release();
    const url = `${this.http.url.replace(/^http/, "ws")}/ws`;
    const { retryForMs } = this.http.transport;
    return new TerminalConnection({ url, credential: this.#socketCredential(options), retryForMs, release }, options);
  }

  /** Resolves once attached. */
  async attach(options?: AttachOptions): Promise<TerminalConnection> {
    return this.connect(options).attached();
  }

  /** Types once, however often the request has to be sent, and answers with the output that followed. */
  send(input: SendOptions): Promise<SendAnswer> {
    return send(this.http, input);
  }

  /** A page of output from a cursor, where 0 is the beginning. */
  output({ signal, ...query }: OutputQuery & CallOptions = {}): Promise<OutputPage> {
    return this.http.data("GET", "/output", { query, signal });
  }

  /** The text that a viewer would see now. */
  screen({ signal, ...query }: ReadOptions = {}): Promise<ScreenAnswer> {
    return this.http.data("GET", "/screen", { query, signal });
  }

  /** The session's recording, as an asciicast in the answer's body. */
  recording({ signal, ...query }: ReadOptions = {}): Promise<Response> {
    return this.http.response("GET", "/recording", { query, signal });
  }

  /** Makes a link to the console that opens this terminal and nothing else. */
  share(options: ShareOptions): Promise<Share> {
    return createShare(this, options);
  }

  /** Types into a plain terminal. Unlike a connection's input, this is not numbered, so it is sent only once. */
  async input(data: string, { signal }: CallOptions = {}): Promise<void> {
    await this.http.json("POST", "/input", { json: { data }, signal });
  }

  /** Resizes a plain terminal. */
  async resize({ cols, rows }: Size, { signal }: CallOptions = {}): Promise<void> {
    await this.http.json("PATCH", "", { json: { cols, rows }, signal });
  }

  /** Ends a plain terminal's process. */
  async delete(options?: CallOptions): Promise<void> {
    await this.http.json("DELETE", "", options);
  }

  #socketCredential({ holderId: subject = "api-key" }: AttachOptions): Credential {
    const { credential } = this.http.transport;
    if (sendsHeaders || !credential.isApiKey) return credential;
    // A browser can offer its credential only as a subprotocol, where the gateway takes no API key.
    return new Credential(() => this.sandbox.mintToken({ sessionId: this.id, access: "terminal", subject }));
  }
}
