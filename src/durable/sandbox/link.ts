import { BatonError } from "../../protocol/errors.ts";
import { HEARTBEAT_MS, KIB, MINUTE_MS, REDIAL_GRACE_MS, SECOND_MS } from "../../protocol/limits.ts";
import { parseJson } from "../../protocol/parse.ts";
import { type SandboxDown, SandboxUp } from "../../protocol/sandbox-link.ts";
import { Signal } from "../../protocol/waiting.ts";
import { GatewayTunnel } from "../../proxy/gateway-tunnel.ts";
import { migrate } from "../schema.ts";
import { anotherSidecar, noSuchSandbox, remember, requireEligible } from "./record.ts";
import { reveal } from "./sidecar-token.ts";
import type { SandboxState } from "./state.ts";

const TABLES = ["CREATE TABLE dials (sessionId TEXT PRIMARY KEY, atMs INTEGER NOT NULL) WITHOUT ROWID"];

const MESSAGE_MAX_CHARS = 64 * KIB;
const PROBE_MS = 5 * SECOND_MS;
const SILENCE_MAX_MS = 2.5 * HEARTBEAT_MS;
const DIAL_KEPT_MS = 5 * MINUTE_MS;

export type SidecarCredential = { tokenHash: string; bootId: string };

type Attachment = { linkedAtMs: number; greeted: boolean };
type Link = Attachment & { socket: WebSocket; tunnel: GatewayTunnel };

export const badSidecarToken = (): BatonError =>
  new BatonError("UNAUTHORIZED", "This is not a sidecar token of this gateway, or it was rotated. Get a new one.");

/** The Sandbox's end of the socket that its sidecar dials. */
export class SidecarLink {
  readonly #state: SandboxState;
  readonly #sql: SqlStorage;
  readonly #heard = new Signal();
  #link: Link | undefined;
  #messages = 0;

  constructor(state: SandboxState) {
    migrate(state.ctx.storage, "link", TABLES);
    this.#state = state;
    this.#sql = state.ctx.storage.sql;
    const { linkId } = state.record;
    if (linkId === undefined) return;
    const [socket] = state.ctx.getWebSockets(linkId);
    if (socket) this.#hold(socket, socket.deserializeAttachment());
    // A restart of the gateway ends sockets without a close event.
    else this.drop("gateway restarted");
  }

  get tunnel(): GatewayTunnel | undefined {
    return this.#link?.greeted ? this.#link.tunnel : undefined;
  }

  /** Waits for a sidecar that dropped only moments ago. */
  async awaitRedial(): Promise<void> {
    if (this.#state.record.status !== "running") return;
    await this.#heard.until(REDIAL_GRACE_MS, () => this.tunnel !== undefined || this.#state.record.deleted);
  }

  async accept(credential: SidecarCredential): Promise<Response> {
    const state = this.#state;
    const { bootId } = credential;
    this.#authenticate(credential);
    const present = this.#link;
    if (present && bootId !== state.record.bootId) {
      const answered = await this.#probe();
      this.#authenticate(credential);
      if (this.#link && (answered || this.#link !== present)) {
        const { rivalBootIds } = state.record;
        if (!rivalBootIds.includes(bootId)) state.update({ rivalBootIds: remember(rivalBootIds, bootId) });
        throw anotherSidecar();
      }
    }
    if (this.#link) this.drop("replaced");
    if (bootId !== state.record.bootId) this.replaceBoot(bootId);
    if (credential.tokenHash === state.record.token.hash) this.#forgetOldToken();

    const { 0: client, 1: socket } = new WebSocketPair();
    const linkId = crypto.randomUUID();
    const attachment: Attachment = { linkedAtMs: Date.now(), greeted: false };
    state.ctx.acceptWebSocket(socket, [linkId]);
    socket.serializeAttachment(attachment);
    this.#hold(socket, attachment);
    state.update({ linkId });
    return new Response(null, { status: 101, webSocket: client });
  }

  /** Lets the present boot, and no other, link to a session. */
  admitSessionLink(credential: SidecarCredential, sessionId: string): void {
    this.#authenticate(credential);
    if (credential.bootId !== this.#state.record.bootId) {
      throw new BatonError("CONFLICT", "Link to the sandbox before linking to a session.");
    }
    this.#sql.exec("DELETE FROM dials WHERE sessionId = ?", sessionId);
  }

  /** The request is kept until the sidecar dials, since a link can be dead before anyone knows. */
  dial(sessionId: string): void {
    this.#sql.exec("INSERT OR REPLACE INTO dials VALUES (?, ?)", sessionId, Date.now());
    this.send({ type: "dial", sessionId });
  }

  /** Every process of the boot before is lost from here on. */
  replaceBoot(bootId: string | undefined): void {
    const state = this.#state;
    const supersededBootIds = remember(state.record.supersededBootIds, state.record.bootId);
    state.update({ bootId, supersededBootIds, draining: false });
    state.pushes.publish({});
  }

  offerToken(): void {
    const { env, record } = this.#state;
    const token = record.token.previousHash && reveal(env.BATON_ROOT_KEY, record.address, record.token);
    if (token) this.send({ type: "token", token });
  }

  tokenSaved(limitMs: number): Promise<boolean> {
    return this.#heard.until(this.tunnel ? limitMs : 0, () => this.#state.record.token.previousHash === undefined);
  }

  send(message: SandboxDown): void {
    if (this.#link?.greeted) this.#write(this.#link.socket, JSON.stringify(message));
  }

  onMessage(socket: WebSocket, message: string | ArrayBuffer): void {
    const link = this.#link;
    if (link?.socket !== socket) return;
    try {
      if (typeof message !== "string") link.tunnel.receive(new Uint8Array(message));
      else if (message.length > MESSAGE_MAX_CHARS)
        throw new BatonError("PAYLOAD_TOO_LARGE", "The message is too large.");
      else this.#receive(link, parseJson(SandboxUp, message, "message"));
    } catch (error) {
      if (!(error instanceof BatonError)) throw error;
      this.drop("malformed message", 1002);
    }
    this.#messages++;
    this.#heard.notify();
  }

  onClose(socket: WebSocket): void {
    if (this.#link?.socket === socket) this.drop("closed");
  }

  /** Drops a link whose other end has vanished without closing it. */
  async dropIfDead(): Promise<void> {
    const link = this.#link;
    if (!link) return;
    const heardAtMs = this.#state.ctx.getWebSocketAutoResponseTimestamp(link.socket)?.getTime() ?? link.linkedAtMs;
    if (Date.now() - heardAtMs < SILENCE_MAX_MS) return;
    if (!(await this.#probe()) && this.#link === link) this.drop("silent");
  }

  drop(reason: string, code = 1000): void {
    const state = this.#state;
    const link = this.#link;
    if (state.record.linkId === undefined) return;
    this.#link = undefined;
    link?.tunnel.close();
    link?.socket.close(code, reason);
    state.update({ linkId: undefined, offlineSinceMs: state.record.offlineSinceMs ?? Date.now() });
    state.note("link.closed", { data: { reason } });
    state.alarm.ringBy(Date.now() + Math.min(REDIAL_GRACE_MS, state.settings.BATON_OFFLINE_SECONDS * SECOND_MS));
    this.#heard.notify();
  }

  erase(): void {
    this.#sql.exec("DELETE FROM dials");
  }

  #authenticate({ tokenHash, bootId }: SidecarCredential): void {
    const { record } = this.#state;
    if (record.deleted) throw noSuchSandbox();
    if (tokenHash !== record.token.hash && tokenHash !== record.token.previousHash) throw badSidecarToken();
    requireEligible(record, bootId, Date.now());
  }

  #hold(socket: WebSocket, attachment: Attachment): void {
    const send = (bytes: Uint8Array): void => this.#write(socket, bytes);
    const tunnel = new GatewayTunnel({ send, bufferedBytes: () => socket.bufferedAmount });
    this.#link = { ...attachment, socket, tunnel };
  }

  #write(socket: WebSocket, message: string | Uint8Array): void {
    if (socket.readyState === WebSocket.OPEN) socket.send(message);
  }

  async #probe(): Promise<boolean> {
    const link = this.#link as Link;
    const before = this.#messages;
    this.#write(link.socket, JSON.stringify({ type: "probe" } satisfies SandboxDown));
    await this.#heard.until(PROBE_MS, () => this.#messages > before || this.#link !== link);
    return this.#link === link && this.#messages > before;
  }

  #receive(link: Link, message: SandboxUp): void {
    const state = this.#state;
    if (message.type === "hello" && !link.greeted) this.#greet(link, message);
    else if (message.type === "token-saved") this.#forgetOldToken();
    else if (message.type === "draining" && !state.record.draining) {
      state.update({ draining: true });
      state.note("sandbox.draining");
    } else if (message.type === "backends") {
      const { backends } = message;
      if (JSON.stringify(backends) !== JSON.stringify(state.record.backends)) state.update({ backends });
    }
  }

  #greet(link: Link, { type: _type, draining, ...sidecar }: Extract<SandboxUp, { type: "hello" }>): void {
    const state = this.#state;
    const { status, address, bootId, draining: ordered } = state.record;
    link.greeted = true;
    link.socket.serializeAttachment({ linkedAtMs: link.linkedAtMs, greeted: true } satisfies Attachment);
    state.update({ status: "running", offlineSinceMs: undefined, sidecar, draining: draining || ordered });
    state.note("link.opened", { data: { bootId, sidecarVersion: sidecar.sidecarVersion } });
    if (status !== "running") state.note("sandbox.running");

    this.send({ type: "welcome", sandboxId: address.sandboxId });
    if (ordered && !draining) this.send({ type: "drain" });
    this.offerToken();
    this.#sql.exec("DELETE FROM dials WHERE atMs < ?", Date.now() - DIAL_KEPT_MS);
    for (const { sessionId } of this.#sql.exec<{ sessionId: string }>("SELECT sessionId FROM dials").toArray()) {
      this.send({ type: "dial", sessionId });
    }
  }

  #forgetOldToken(): void {
    const { previousHash, ...token } = this.#state.record.token;
    if (previousHash !== undefined) this.#state.update({ token });
  }
}
