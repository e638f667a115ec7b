import { FEED_NEXT, type FeedMessage, type FeedUpgrade } from "../durable/fleet/feeds.ts";
import { within } from "../durable/fleet/waiting.ts";
import { offeredProtocols } from "../protocol/bearer.ts";
import { BatonError, type ErrorBody, type Failure } from "../protocol/errors.ts";
import type { EventPage, FeedFrame } from "../protocol/events.ts";
import { HEARTBEAT_MS, MIB, SOCKET_OUTLIVES_TOKEN_MS } from "../protocol/limits.ts";
import { upgradeHeaders } from "../protocol/objects.ts";
import { BATON_PROTOCOL, closeCode, PING, PONG } from "../protocol/terminal-frames.ts";
import { tokenExpired } from "../protocol/tokens.ts";

const SOCKET_BACKLOG_MAX_BYTES = MIB;
const SOCKET_BACKLOG_POLL_MS = 100;

const INTERRUPTED: Failure = { code: "NOT_READY", message: "The feed was interrupted. Follow again from the last id." };

/** An object's log, read a page at a time over a socket that lets the object hibernate. */
export class Follower {
  readonly #socket: WebSocket;
  readonly #endsAtMs: number;
  #page = Promise.withResolvers<EventPage>();
  #failure: Failure | undefined;
  #begun = false;

  private constructor(socket: WebSocket, endsAtMs: number) {
    this.#socket = socket;
    this.#endsAtMs = endsAtMs;
    socket.accept();
    socket.addEventListener("message", ({ data }) => {
      if (data === PONG) return;
      const message: FeedMessage = JSON.parse(data as string);
      if (message.ok) this.#page.resolve(message.value);
      else this.close(message.error);
    });
    socket.addEventListener("close", () => this.close());
    socket.addEventListener("error", () => this.close());
  }

  static async open(object: Pick<Fetcher, "fetch">, upgrade: FeedUpgrade): Promise<Follower> {
    const response = await object.fetch("http://feed/", { headers: upgradeHeaders(upgrade) });
    if (!response.webSocket) throw BatonError.from((await response.json<ErrorBody>()).error);
    const expiresAtMs = upgrade.caller.token?.expiresAtMs ?? Number.POSITIVE_INFINITY;
    return new Follower(response.webSocket, expiresAtMs + SOCKET_OUTLIVES_TOKEN_MS);
  }

  get closed(): boolean {
    return this.#failure !== undefined;
  }

  /** The next frames. A quiet feed gives a heartbeat, and an `error` is the last that it gives. */
  async next(): Promise<FeedFrame[]> {
    const page = await within(HEARTBEAT_MS, this.#page.promise);
    if (Date.now() > this.#endsAtMs) this.close(tokenExpired().failure);
    if (this.#failure) return [{ type: "error", ...this.#failure }];
    this.#socket.send(page ? FEED_NEXT : PING);
    if (!page) return [{ type: "heartbeat" }];
    this.#page = Promise.withResolvers();
    const frames = page.events.map((event): FeedFrame => ({ type: "event", event }));
    if (page.gap) frames.unshift({ type: "gap" });
    // A reader that asked for `now`, or whose filter matches nothing yet, has no other cursor to resume from.
    if (!this.#begun) frames.push({ type: "ready", cursor: page.cursor });
    this.#begun = true;
    return frames;
  }

  close(failure: Failure = INTERRUPTED): void {
    if (this.#failure) return;
    this.#failure = failure;
    this.#page.resolve({ events: [], cursor: 0, more: false });
    this.#socket.close(1000);
  }
}

function sseText(frame: FeedFrame): string {
  const { type, ...data } = frame;
  if (frame.type === "event") return `id: ${frame.event.id}\ndata: ${JSON.stringify(frame.event)}\n\n`;
  return `${frame.type === "ready" ? `id: ${frame.cursor}\n` : ""}event: ${type}\ndata: ${JSON.stringify(data)}\n\n`;
}

export function asEventStream(follower: Follower, signal: AbortSignal): Response {
  const encoder = new TextEncoder();
  signal.addEventListener("abort", () => follower.close());
  const stream = new ReadableStream<Uint8Array>({
    async pull(controller) {
      const frames = await follower.next();
      controller.enqueue(encoder.encode(frames.map(sseText).join("")));
      if (frames[0]?.type === "error") controller.close();
    },
    cancel: () => follower.close(),
  });
  return new Response(stream, {
    headers: { "content-type": "text/event-stream", "cache-control": "no-store, no-transform" },
  });
}

export function asWebSocket(follower: Follower, request: Request): Response {
  const { 0: client, 1: socket } = new WebSocketPair();
  socket.accept();
  socket.addEventListener("close", () => follower.close());
  socket.addEventListener("error", () => follower.close());
  void relay(follower, socket);
  const selected = offeredProtocols(request.headers.get("sec-websocket-protocol")).includes(BATON_PROTOCOL);
  const headers = new Headers(selected ? { "sec-websocket-protocol": BATON_PROTOCOL } : {});
  return new Response(null, { status: 101, webSocket: client, headers });
}

async function relay(follower: Follower, socket: WebSocket): Promise<void> {
  while (socket.readyState === WebSocket.OPEN) {
    for (const frame of await follower.next()) {
      if (socket.readyState !== WebSocket.OPEN) break;
      socket.send(JSON.stringify(frame));
      if (frame.type === "error") socket.close(closeCode(BATON_PROTOCOL, frame.code), frame.code);
    }
    // A socket has no event for having drained.
    while (socket.bufferedAmount > SOCKET_BACKLOG_MAX_BYTES && !follower.closed)
      await scheduler.wait(SOCKET_BACKLOG_POLL_MS);
  }
  follower.close();
}
