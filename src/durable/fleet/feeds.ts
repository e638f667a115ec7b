import type { Caller } from "../../protocol/caller.ts";
import { BatonError, type Failure } from "../../protocol/errors.ts";
import type { EventQuery } from "../../protocol/events.ts";
import type { Result } from "../../protocol/result.ts";

const TAG = "feed";
const FOLLOWERS_MAX = 1000;

export type FeedUpgrade = { kind: "feed"; caller: Caller; query: EventQuery };

/** What the object sends to the Worker. After a page it sends no other until it gets `FEED_NEXT`. */
type FeedMessage = Result<Page>;

type Page = { events: readonly unknown[]; cursor: number; gap?: boolean };
type Log<Query> = { page(query: Query): Page };
type Follower<Query> = { caller: Caller; query: Query; waiting: boolean };

const followerOf = <Query>(socket: WebSocket): Follower<Query> => socket.deserializeAttachment() as Follower<Query>;

/** The Workers that follow a log. Each asks for one page at a time, so a slow reader queues nothing here. */
export class Feeds<Query extends Pick<EventQuery, "since"> = EventQuery> {
  readonly #ctx: DurableObjectState;
  readonly #log: Log<Query>;

  constructor(ctx: DurableObjectState, log: Log<Query>) {
    this.#ctx = ctx;
    this.#log = log;
  }

  accept({ caller, query }: { caller: Caller; query: Query }): Response {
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

  /** Not by its tags, which the runtime can have dropped by the time that it reports a close. */
  holds(socket: WebSocket): boolean {
    return socket.deserializeAttachment()?.waiting !== undefined;
  }

  queryOf(socket: WebSocket): Query {
    return followerOf<Query>(socket).query;
  }

  onNext(socket: WebSocket): void {
    if (socket.readyState === WebSocket.OPEN) this.#offer(socket, followerOf(socket));
  }

  publish(): void {
    for (const socket of this.#sockets()) {
      const follower = followerOf<Query>(socket);
      if (follower.waiting) this.#offer(socket, follower);
    }
  }

  cut(covered: (caller: Caller, query: Query) => boolean, error: Failure): void {
    for (const socket of this.#sockets()) {
      const { caller, query } = followerOf<Query>(socket);
      if (!covered(caller, query)) continue;
      socket.send(JSON.stringify({ ok: false, error } satisfies FeedMessage));
      socket.close(1008, error.code);
    }
  }

  #sockets(): WebSocket[] {
    return this.#ctx.getWebSockets(TAG).filter((socket) => socket.readyState === WebSocket.OPEN);
  }

  #offer(socket: WebSocket, follower: Follower<Query>): void {
    const page = this.#log.page(follower.query);
    if (page.events.length > 0 || page.gap) this.#send(socket, follower, page);
    else this.#advance(socket, follower, page, true);
  }

  #send(socket: WebSocket, follower: Follower<Query>, page: Page): void {
    socket.send(JSON.stringify({ ok: true, value: page } satisfies FeedMessage));
    this.#advance(socket, follower, page, false);
  }

  #advance(socket: WebSocket, { caller, query }: Follower<Query>, page: Page, waiting: boolean): void {
    socket.serializeAttachment({ caller, query: { ...query, since: page.cursor }, waiting } satisfies Follower<Query>);
  }
}
