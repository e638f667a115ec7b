import { BatonError } from "../protocol/error-table.ts";
import type { Size } from "../protocol/fields.ts";
import type { AgentState, Control, PromptAck, Ref, Status, StopAck } from "../protocol/interactive.ts";
import { SECOND_MS } from "../protocol/limits.ts";
import { Claim, type ClaimOptions, takeClaim } from "./claim.ts";
import type { TerminalConnection } from "./connection/connection.ts";
import type { AttachOptions } from "./connection/options.ts";
import type { CallOptions, Http } from "./http.ts";
import { segment } from "./ids.ts";
import { type Done, type OperationOptions, requireKnown } from "./operation.ts";
import type { Sandbox } from "./sandbox.ts";
import type { SendAnswer, SendOptions } from "./send.ts";
import { revokeShare, type Share, type ShareOptions } from "./share.ts";
import type { Terminal } from "./terminal.ts";

/** Plain JSON. It holds no key or token, but its claim lets any holder of one write as you. */
export type SavedSession = { version: 1; ref: Ref; control?: Control; lent?: Lent };

/** What `takeBack` must undo. */
type Lent = { shareIds: string[]; size: Size };

const LONG_POLL_MS = 25 * SECOND_MS;

export const interactivePath = (sessionId: string): string => `/agents/sessions/${segment(sessionId)}/interactive`;

/** One process of an interactive session, and never a later one under the same id. */
export class Session {
  readonly sandbox: Sandbox;
  readonly ref: Ref;
  readonly terminal: Terminal;
  /** Calls under the session's `/interactive`. */
  readonly http: Http;
  #claim?: Claim;
  #lent?: Lent;

  constructor(sandbox: Sandbox, { ref, control, lent }: Omit<SavedSession, "version">) {
    this.sandbox = sandbox;
    this.ref = ref;
    this.terminal = sandbox.terminal(this.id);
    this.http = sandbox.runtime.under(interactivePath(this.id));
    this.#lent = lent;
    if (control) this.#claim = new Claim(this, control);
  }

  get id(): string {
    return this.ref.run.sessionId;
  }

  /** The last claim that this handle was given. Someone else may have taken control since. */
  get control(): Control | undefined {
    return this.#claim?.control;
  }

  get #held(): Claim {
    if (this.#claim) return this.#claim;
    throw new BatonError("STALE_STATE", `This handle has no claim on ${this.id}. Call claim() to take control.`);
  }

  save(): SavedSession {
    return { version: 1, ref: this.ref, control: this.control, lent: this.#lent };
  }

  async status({ signal }: CallOptions = {}): Promise<Status> {
    const query = { incarnationId: this.ref.incarnationId };
    return (await this.http.data<{ status: Status }>("GET", "", { query, signal })).status;
  }

  /** Takes control, from whoever has it. No other call ever does. */
  async claim(holderId = "sdk", options: ClaimOptions = {}): Promise<Claim> {
    const claim = await takeClaim(this, holderId, options);
    if (claim.control.generation >= (this.control?.generation ?? 0)) this.#claim = claim;
    return claim;
  }

  async release(options?: CallOptions): Promise<boolean> {
    return (await this.#claim?.release(options)) ?? false;
  }

  async prompt(text: string, options?: OperationOptions): Promise<Done<PromptAck>> {
    return this.#held.prompt(text, options);
  }

  async send(options: Omit<SendOptions, "control">): Promise<SendAnswer> {
    return this.#held.send(options);
  }

  async clearDraft(options?: CallOptions): Promise<void> {
    return this.#held.clearDraft(options);
  }

  /** What the agent seems to be doing now. */
  agent({ signal }: CallOptions = {}): Promise<AgentState> {
    return this.http.data("GET", "/agent", { query: { incarnationId: this.ref.incarnationId }, signal });
  }

  /** Waits until the agent is in one of these states, by default until it needs someone. */
  async waitFor(
    states: AgentState["state"][] = ["idle", "blocked"],
    { timeoutMs = Number.POSITIVE_INFINITY, signal }: CallOptions & { timeoutMs?: number } = {},
  ): Promise<AgentState> {
    const deadlineMs = Date.now() + timeoutMs;
    for (;;) {
      const pollMs = Math.max(0, Math.min(LONG_POLL_MS, deadlineMs - Date.now()));
      const query = { incarnationId: this.ref.incarnationId, wait: states.join(), timeoutMs: pollMs };
      const agent = await this.http.data<AgentState>("GET", "/agent", { query, signal });
      if (states.includes(agent.state)) return agent;
      if ((await this.status({ signal })).state === "exited") {
        throw new BatonError("INVALID_STATE", `${this.id} ended before it was ${states.join(" or ")}.`);
      }
      if (Date.now() >= deadlineMs) throw new BatonError("TIMEOUT", `${this.id} is still ${agent.state}.`);
    }
  }

  /** Attaches under this handle's claim, or only watches if it has none. */
  async attach(options: AttachOptions = {}): Promise<TerminalConnection> {
    if (this.#claim && !options.observe && !options.take) return this.#claim.attach(options);
    return this.terminal.attach({ observe: !options.take, ...options, incarnationId: this.ref.incarnationId });
  }

  /** Gives up control, and makes a link with which a person can take it in a browser. */
  async handOver(options: Omit<ShareOptions, "access"> = {}): Promise<Share> {
    const { signal } = options;
    const { cols, rows } = this.#lent?.size ?? (await this.terminal.info({ signal }));
    const share = await this.terminal.share({ ...options, access: "control" });
    this.#lent = { shareIds: [...(this.#lent?.shareIds ?? []), share.id], size: { cols, rows } };
    await this.release({ signal });
    return share;
  }

  /** Ends the links that `handOver` made, takes control, and gives the terminal its old size back. */
  async takeBack(holderId?: string, options: ClaimOptions = {}): Promise<Claim> {
    const { signal } = options;
    const { shareIds = [], size } = this.#lent ?? {};
    // In this order, since someone whose link still worked could take control again.
    await Promise.all(shareIds.map((id) => revokeShare(this.sandbox, id, { signal })));
    const claim = await this.claim(holderId, options);
    if (size) await claim.resize(size, { signal });
    this.#lent = undefined;
    return claim;
  }

  /** Ends the process, unless someone else has claimed it since this handle did. */
  async stop(options?: OperationOptions): Promise<Done<StopAck>> {
    return this.#held.stop(options);
  }

  /** Ends the process whoever has control. A session's own token may not. */
  terminate({ signal }: CallOptions = {}): Promise<StopAck> {
    return this.http.data<StopAck>("DELETE", "/lifecycle", { json: { ref: this.ref }, signal }, requireKnown);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.terminate();
  }
}
