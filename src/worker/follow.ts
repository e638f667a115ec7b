import type { FeedUpgrade } from "../durable/fleet/feeds.ts";
import { offeredProtocols } from "../protocol/bearer.ts";
import type { EventPage, FeedFrame } from "../protocol/events.ts";
import { HEARTBEAT_MS, MIB } from "../protocol/limits.ts";
import { BATON_PROTOCOL, closeCode } from "../protocol/terminal-frames.ts";
import { eventStream } from "./event-stream.ts";
import { PageReader } from "./page-reader.ts";

const SOCKET_BACKLOG_MAX_BYTES = MIB;
const SOCKET_BACKLOG_POLL_MS = 100;

/** An object's log, as the frames of a feed. */
export class Follower {
  readonly #pages: PageReader<EventPage>;
  #begun = false;

  private constructor(pages: PageReader<EventPage>) {
    this.#pages = pages;
  }

  static async open(object: Pick<Fetcher, "fetch">, upgrade: FeedUpgrade): Promise<Follower> {
    return new Follower(await PageReader.open(object, upgrade));
  }

  get closed(): boolean {
    return this.#pages.failure !== undefined;
  }

  /** The next frames. A quiet feed gives a heartbeat, and an `error` is the last that it gives. */
  async next(): Promise<FeedFrame[]> {
    const page = await this.#pages.next(HEARTBEAT_MS);
    const { failure } = this.#pages;
    if (!page) return [failure ? { type: "error", ...failure } : { type: "heartbeat" }];
    const frames = page.events.map((event): FeedFrame => ({ type: "event", event }));
    if (page.gap) frames.unshift({ type: "gap" });
    // A reader that asked for `now`, or whose filter matches nothing yet, has no other cursor to resume from.
    if (!this.#begun) frames.push({ type: "ready", cursor: page.cursor });
    this.#begun = true;
    return frames;
  }

  close(): void {
    this.#pages.close();
  }
}

function sseText(frame: FeedFrame): string {
  const { type, ...data } = frame;
  if (frame.type === "event") return `id: ${frame.event.id}\ndata: ${JSON.stringify(frame.event)}\n\n`;
  return `${frame.type === "ready" ? `id: ${frame.cursor}\n` : ""}event: ${type}\ndata: ${JSON.stringify(data)}\n\n`;
}

export function asEventStream(follower: Follower, signal: AbortSignal): Response {
  const next = async (): Promise<{ text: string; last: boolean }> => {
    const frames = await follower.next();
    return { text: frames.map(sseText).join(""), last: frames[0]?.type === "error" };
  };
  return eventStream({ next, close: () => follower.close() }, signal);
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
