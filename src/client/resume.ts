import type { EventSourceMessage } from "eventsource-parser";
import type { Failure } from "../protocol/errors.ts";
import { HEARTBEAT_MS } from "../protocol/limits.ts";
import { hasCode, isPassing, RequestError } from "./errors.ts";
import type { CallOptions, Http, RequestOptions } from "./http.ts";
import { backoffMs, sleep } from "./retry.ts";

export const SILENCE_MAX_MS = 2.5 * HEARTBEAT_MS;

type Resuming = CallOptions & {
  /** The query of each connection, given the id of the last message so far. */
  query(lastId: number | undefined): RequestOptions["query"];
  /** The stream is known to exist. Otherwise a first connection that fails is reported, as a wrong address should be. */
  known?: boolean;
};

/** The messages of an SSE route across any number of drops, until the caller stops reading. */
export async function* resumedEvents(
  http: Http,
  path: string,
  { signal, query, known = false }: Resuming,
): AsyncGenerator<EventSourceMessage> {
  let lastId: number | undefined;
  let everOpen = known;
  for (let failures = 0; ; failures++) {
    let open = false;
    try {
      for await (const message of http.events("GET", path, {
        query: query(lastId),
        signal,
        silenceMs: SILENCE_MAX_MS,
      })) {
        // An error of the stream itself has no id. One with an id is an event like any other.
        if (message.event === "error" && !message.id) {
          const failure: Failure = JSON.parse(message.data);
          throw new RequestError(failure.code, failure.message);
        }
        [open, everOpen, failures] = [true, true, 0];
        if (message.id) lastId = Number(message.id);
        yield message;
      }
    } catch (error) {
      signal?.throwIfAborted();
      // A token that expired under an open stream is renewed by the next call, if it can be.
      const mayMend = isPassing(error) || (open && hasCode(error, "TOKEN_EXPIRED"));
      if (!(everOpen && mayMend)) throw error;
    }
    await sleep(backoffMs(failures), signal);
  }
}
