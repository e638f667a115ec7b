import type { Caller } from "../../protocol/caller.ts";
import { BatonError, type Failure } from "../../protocol/errors.ts";
import type { EventPage, EventQuery } from "../../protocol/events.ts";
import type { Result } from "../../protocol/result.ts";
import type { EventLog } from "./event-log.ts";

const TAG = "feed";
const FOLLOWERS_MAX = 1000;

export type FeedUpgrade = { kind: "feed"; caller: Caller; query: EventQuery };

/** What the object sends to the Worker. After a page it sends no other until it gets `FEED_NEXT`. */
export type FeedMessage = Result<EventPage>;
export const FEED_NEXT = "next";

type Follower = { caller: Caller; query: EventQuery; waiting: boolean };

const followerOf = (socket: WebSocket): Follower => socket.deserializeAttachment() as Follower;

/** The Workers that follow a log. Each asks for one page at a time, so a slow reader queues nothing here. */
export class Feeds {
  readonly #ctx: DurableObjectState;
  readonly #log: EventLog;

  constructor(ctx: DurableObjectState, log: EventLog) {
    this.#ctx = ctx;
    this.#log = log;
  }

  accept({ caller, query }: FeedUpgrade): Response {
    if (this.#sockets().length >= FOLLOWERS_MAX) {
      throw new BatonError(
        "QUOTA_EXCEEDED",
        `This feed has ${FOLLOWERS_MAX} followers. Close one, or read it in pages.`,
      );
    }
    const { 0: client, 1: socket } = new WebSocketPair();
    this.#ctx.acceptWebSocket(socket, [TAG]);
    this.#send(socket, { caller, query, waiting: true }, this.#log.page(query));
    return new Response(null, { status: 101, webSocket: client });
  }

  holds(socket: WebSocket): boolean {
    return this.#ctx.getTags(socket).includes(TAG);
  }

  onNext(socket: WebSocket): void {
    if (socket.readyState === WebSocket.OPEN) this.#offer(socket, followerOf(socket));
  }

  publish(): void {
    for (const socket of this.#sockets()) {
      const follower = followerOf(socket);
      if (follower.waiting) this.#offer(socket, follower);
    }
  }

  cut(covered: (caller: Caller) => boolean, error: Failure): void {
    for (const socket of this.#sockets()) {
      if (!covered(followerOf(socket).caller)) continue;
      socket.send(JSON.stringify({ ok: false, error } satisfies FeedMessage));
      socket.close(1008, error.code);
    }
  }

  #sockets(): WebSocket[] {
    return this.#ctx.getWebSockets(TAG).filter((socket) => socket.readyState === WebSocket.OPEN);
  }

  #offer(socket: WebSocket, follower: Follower): void {
    const page = this.#log.page(follower.query);
    if (page.events.length > 0 || page.gap) this.#send(socket, follower, page);
    else this.#advance(socket, follower, page, true);
  }

  #send(socket: WebSocket, follower: Follower, page: EventPage): void {
    socket.send(JSON.stringify({ ok: true, value: page } satisfies FeedMessage));
    this.#advance(socket, follower, page, false);
  }

  #advance(socket: WebSocket, { caller, query }: Follower, page: EventPage, waiting: boolean): void {
    socket.serializeAttachment({ caller, query: { ...query, since: page.cursor }, waiting } satisfies Follower);
  }
}
