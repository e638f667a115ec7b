import { HEARTBEAT_MS } from "../../protocol/limits.ts";
import type { SessionDown } from "../../protocol/session-link.ts";

const LINK_TAG = "link";
const SILENCE_MAX_MS = 2.25 * HEARTBEAT_MS;

type Attachment = {
  phase: "opened" | "greeted" | "closed";
  openedAtMs: number;
  /** The terminal that the sidecar holds for this session, live or recently ended. */
  incarnationId?: string;
};

/** The session's one socket to its sidecar. */
export class Link {
  readonly #ctx: DurableObjectState;
  #current: { socket: WebSocket; attachment: Attachment; heardAtMs: number } | undefined;

  constructor(ctx: DurableObjectState) {
    this.#ctx = ctx;
    for (const socket of ctx.getWebSockets(LINK_TAG)) this.restore(socket);
  }

  get online(): boolean {
    return this.#current?.attachment.phase === "greeted";
  }

  get incarnationId(): string | undefined {
    return this.#current?.attachment.incarnationId;
  }

  get bufferedBytes(): number {
    return this.#current?.socket.bufferedAmount ?? 0;
  }

  /** The runtime no longer lists a socket whose close is what woke the object, so this is called for that one too. */
  restore(socket: WebSocket): void {
    const attachment: Partial<Attachment> | null = socket.deserializeAttachment();
    if (this.#current || !attachment?.phase || attachment.phase === "closed") return;
    this.#current = { socket, attachment: attachment as Attachment, heardAtMs: attachment.openedAtMs ?? 0 };
  }

  is(socket: WebSocket): boolean {
    return this.#current?.socket === socket;
  }

  /** Whether the link is open but has missed two heartbeats. */
  silent(nowMs: number): boolean {
    const link = this.#current;
    if (!link || nowMs - link.heardAtMs < SILENCE_MAX_MS) return false;
    link.heardAtMs = this.#ctx.getWebSocketAutoResponseTimestamp(link.socket)?.getTime() ?? link.heardAtMs;
    return nowMs - link.heardAtMs >= SILENCE_MAX_MS;
  }

  accept(socket: WebSocket, nowMs: number): void {
    this.#ctx.acceptWebSocket(socket, [LINK_TAG]);
    this.#current = { socket, attachment: { phase: "opened", openedAtMs: nowMs }, heardAtMs: nowMs };
    this.#update({});
  }

  holds(incarnationId: string | undefined): void {
    this.#update({ phase: "greeted", incarnationId });
  }

  /** Does nothing without a link: whatever matters is sent again when the next one greets. */
  send(message: SessionDown | Uint8Array): void {
    const socket = this.online ? this.#current?.socket : undefined;
    if (socket?.readyState === WebSocket.OPEN)
      socket.send(message instanceof Uint8Array ? message : JSON.stringify(message));
  }

  close(reason: string): void {
    this.#update({ phase: "closed" });
    this.#current?.socket.close(1000, reason);
    this.#current = undefined;
  }

  #update(change: Partial<Attachment>): void {
    this.#current?.socket.serializeAttachment(Object.assign(this.#current.attachment, change));
  }
}
