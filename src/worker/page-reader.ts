import type { Caller } from "../protocol/caller.ts";
import { BatonError, type ErrorBody, type Failure } from "../protocol/errors.ts";
import { SOCKET_OUTLIVES_TOKEN_MS } from "../protocol/limits.ts";
import { FEED_NEXT, upgradeHeaders } from "../protocol/objects.ts";
import type { Result } from "../protocol/result.ts";
import { PING, PONG } from "../protocol/terminal-socket.ts";
import { tokenExpired } from "../protocol/tokens.ts";
import { within } from "../protocol/waiting.ts";

export const FEED_INTERRUPTED: Failure = {
  code: "NOT_READY",
  message: "The feed was interrupted. Follow again from the last id.",
};

/** An object's log, read a page at a time over a socket that lets the object hibernate. */
export class PageReader<Page> {
  /** Why it gives no more pages. */
  failure: Failure | undefined;
  readonly #socket: WebSocket;
  readonly #endsAtMs: number;
  #page = Promise.withResolvers<Page | undefined>();

  private constructor(socket: WebSocket, endsAtMs: number) {
    this.#socket = socket;
    this.#endsAtMs = endsAtMs;
    socket.accept();
    socket.addEventListener("message", ({ data }) => {
      if (data === PONG) return;
      const message: Result<Page> = JSON.parse(data as string);
      if (message.ok) this.#page.resolve(message.value);
      else this.close(message.error);
    });
    socket.addEventListener("close", () => this.close());
    socket.addEventListener("error", () => this.close());
  }

  static async open<Page>(object: Pick<Fetcher, "fetch">, upgrade: { caller: Caller }): Promise<PageReader<Page>> {
    const response = await object.fetch("http://feed/", { headers: upgradeHeaders(upgrade) });
    if (!response.webSocket) throw BatonError.from((await response.json<ErrorBody>()).error);
    const expiresAtMs = upgrade.caller.token?.expiresAtMs ?? Number.POSITIVE_INFINITY;
    return new PageReader(response.webSocket, expiresAtMs + SOCKET_OUTLIVES_TOKEN_MS);
  }

  /** The next page. Nothing if the log stays quiet for `quietMs`, or there is a `failure`. */
  async next(quietMs: number): Promise<Page | undefined> {
    const page = await within(quietMs, this.#page.promise);
    if (Date.now() > this.#endsAtMs) this.close(tokenExpired().failure);
    if (this.failure) return undefined;
    this.#socket.send(page ? FEED_NEXT : PING);
    if (page) this.#page = Promise.withResolvers();
    return page;
  }

  close(failure: Failure = FEED_INTERRUPTED): void {
    if (this.failure) return;
    this.failure = failure;
    this.#page.resolve(undefined);
    this.#socket.close(1000);
  }
}
