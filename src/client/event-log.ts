import type { EventPage, EventQuery, FeedEvent } from "../protocol/events.ts";
import { RequestError } from "./errors.ts";
import type { CallOptions, Http } from "./http.ts";
import { resumedEvents } from "./resume.ts";

export type EventOptions = Partial<EventQuery> & CallOptions;

export type FollowOptions = Omit<EventOptions, "limit"> & {
  /** Events were missed, because they had already left the log. Without this, that is thrown as `EXPIRED`. */
  onGap?(): void;
  /** The feed is connected, at first and after each drop. */
  onReady?(): void;
};

const BACKLOG_PAGE = 1000;

/** The events of one sandbox, or the lifecycle events of a whole account. */
export class EventLog {
  readonly #http: Http;

  constructor(http: Http) {
    this.#http = http;
  }

  page({ signal, ...query }: EventOptions = {}): Promise<EventPage> {
    return this.#http.json("GET", "/events", { query, signal });
  }

  /** Each event once and in order, across any number of drops. Without `since` or `last` it begins now. */
  async *follow({ signal, onGap, onReady, ...filter }: FollowOptions = {}): AsyncGenerator<FeedEvent> {
    const since = filter.since ?? (filter.last ? undefined : "now");
    const query = (lastId: number | undefined) => ({ ...filter, since: lastId ?? since, limit: BACKLOG_PAGE });
    for await (const { event, data } of resumedEvents(this.#http, "/events", { query, signal })) {
      if (event === undefined) yield JSON.parse(data);
      else if (event === "ready") onReady?.();
      else if (event === "gap" && onGap) onGap();
      else if (event === "gap") throw new RequestError("EXPIRED", "Some events have already left the log.");
    }
  }
}
