import type { Failure } from "../protocol/errors.ts";
import type { EventPage, EventQuery, FeedEvent } from "../protocol/events.ts";
import { HEARTBEAT_MS } from "../protocol/limits.ts";
import { RequestError } from "./errors.ts";
import type { CallOptions, Http } from "./http.ts";
import { backoffMs, sleep } from "./retry.ts";

export type EventOptions = Partial<EventQuery> & CallOptions;

export type FollowOptions = Omit<EventOptions, "limit"> & {
  /** Events were missed, because they had already left the log. Without this, that is thrown as `EXPIRED`. */
  onGap?(): void;
  /** The feed is connected, at first and after each drop. */
  onReady?(): void;
};

const SILENCE_MAX_MS = 2.5 * HEARTBEAT_MS;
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
    let since = filter.since ?? (filter.last ? undefined : "now");
    let everReady = false;
    for (let failures = 0; ; failures++) {
      const silence = new AbortController();
      const query = { ...filter, since, limit: BACKLOG_PAGE };
      const call = { query, signal: signal ? AbortSignal.any([signal, silence.signal]) : silence.signal };
      const watch = (): ReturnType<typeof setTimeout> => setTimeout(() => silence.abort(), SILENCE_MAX_MS);
      let timer = watch();
      let ready = false;
      try {
        for await (const { id, event, data } of this.#http.events("GET", "/events", call)) {
          clearTimeout(timer);
          if (id) since = Number(id);
          if (event === undefined) yield JSON.parse(data);
          else if (event === "ready") {
            [ready, everReady, failures] = [true, true, 0];
            onReady?.();
          } else if (event === "gap" && onGap) onGap();
          else if (event === "gap") throw new RequestError("EXPIRED", "Some events have already left the log.");
          else if (event === "error") {
            const { code, message }: Failure = JSON.parse(data);
            throw new RequestError(code, message);
          }
          timer = watch();
        }
      } catch (error) {
        signal?.throwIfAborted();
        const passing = error instanceof RequestError ? isPassing(error, ready) : silence.signal.aborted;
        // A wrong address should be reported, not waited for.
        if (!passing || !everReady) throw error;
      } finally {
        clearTimeout(timer);
      }
      await sleep(backoffMs(failures), signal);
    }
  }
}

/** A token that expired under an open feed is renewed by the next call, if it can be. */
const isPassing = ({ status, code }: RequestError, wasOpen: boolean): boolean =>
  status >= 500 || status === 429 || (wasOpen && code === "TOKEN_EXPIRED");
