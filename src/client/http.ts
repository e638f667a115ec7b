import { createParser, type EventSourceMessage } from "eventsource-parser";
import { abortable } from "./abort.ts";
import type { Credential } from "./credential.ts";
import { errorOf, hasCode, RequestError, unreachable } from "./errors.ts";
import { retry } from "./retry.ts";

export type CallOptions = { signal?: AbortSignal };

export type Method = "GET" | "POST" | "PUT" | "PATCH" | "DELETE";

export type RequestOptions = CallOptions & {
  query?: Record<string, string | number | boolean | undefined>;
  headers?: Record<string, string>;
  json?: unknown;
  /** A stream can be sent only once, so its request is never retried. */
  body?: RequestInit["body"];
  /** Whether a repeat is harmless. By default it is for every method but POST. */
  idempotent?: boolean;
  /** How long the gateway may keep silent before it answers. The default is 60 s, or no limit with `body`. */
  timeoutMs?: number;
};

export type Transport = { credential: Credential; fetch: typeof fetch; retryForMs: number };

/** Longer than any deadline of the gateway's own, so that only a dead connection reaches it. */
export const ANSWER_TIMEOUT_MS = 60_000;

/** Authenticated calls under one base URL, with retries. */
export class Http {
  readonly url: string;
  readonly transport: Transport;

  constructor(url: string, transport: Transport) {
    this.url = url;
    this.transport = transport;
  }

  under(path: string): Http {
    return new Http(this.url + path, this.transport);
  }

  /** A 2xx answer with its body unread. Any other is thrown as a `RequestError`. */
  response(method: Method, path: string, options: RequestOptions = {}): Promise<Response> {
    return this.#call(method, path, options, async (response) => response);
  }

  /** A bare JSON answer. `check` may throw a `RequestError`, which is retried like any other. */
  json<Body>(method: Method, path: string, options: RequestOptions = {}, check?: (body: Body) => void): Promise<Body> {
    return this.#call(method, path, options, async (response) => {
      const body = (response.status === 204 ? undefined : await response.json()) as Body;
      check?.(body);
      return body;
    });
  }

  /** The `data` of a wrapped answer. */
  async data<Data>(
    method: Method,
    path: string,
    options?: RequestOptions,
    check?: (data: Data) => void,
  ): Promise<Data> {
    return (await this.json<{ data: Data }>(method, path, options, (body) => check?.(body.data))).data;
  }

  /**
   * One SSE answer, until it ends. A cut, or `silenceMs` without even a heartbeat, is thrown as `GATEWAY_UNREACHABLE`;
   * resuming is the caller's job.
   */
  async *events(
    method: Method,
    path: string,
    options: RequestOptions & { silenceMs?: number } = {},
  ): AsyncGenerator<EventSourceMessage> {
    const headers = { accept: "text/event-stream", ...options.headers };
    const { body } = await this.response(method, path, { ...options, headers });
    if (!body) return;
    const reader = body.pipeThrough(new TextDecoderStream()).getReader();
    const messages: EventSourceMessage[] = [];
    const parser = createParser({ onEvent: (message) => messages.push(message) });
    const { silenceMs } = options;
    let silent = false;
    const giveUp = (): void => {
      silent = true;
      reader.cancel().catch(() => {});
    };
    try {
      for (;;) {
        const timer = silenceMs ? setTimeout(giveUp, silenceMs) : undefined;
        const next = await reader.read().finally(() => clearTimeout(timer));
        if (silent) throw new Error("timed out");
        if (next.done) return;
        parser.feed(next.value);
        yield* messages.splice(0);
      }
    } catch (error) {
      options.signal?.throwIfAborted();
      throw unreachable(this.url, error);
    } finally {
      await reader.cancel().catch(() => {});
    }
  }

  #call<Value>(
    method: Method,
    path: string,
    options: RequestOptions,
    read: (response: Response) => Promise<Value>,
  ): Promise<Value> {
    const { credential, retryForMs } = this.transport;
    const { signal, json, idempotent = method !== "POST" } = options;
    const query = Object.entries(options.query ?? {}).flatMap(([name, value]): [string, string][] =>
      value === undefined ? [] : [[name, String(value)]],
    );
    const url = this.url + path + (query.length > 0 ? `?${new URLSearchParams(query)}` : "");
    const body = json === undefined ? options.body : JSON.stringify(json);
    const headers = { ...(json !== undefined && { "content-type": "application/json" }), ...options.headers };
    const streamed = body instanceof ReadableStream;
    const timeoutMs = options.timeoutMs ?? (options.body === undefined ? ANSWER_TIMEOUT_MS : undefined);

    const send = async (): Promise<Value> => {
      const secret = credential.get();
      const authorization = `Bearer ${typeof secret === "string" ? secret : await abortable(secret, signal)}`;
      const silence = new AbortController();
      const timer = timeoutMs ? setTimeout(() => silence.abort(new Error("timed out")), timeoutMs) : undefined;
      // Called on its own, since a browser's fetch refuses any other `this`.
      const { fetch } = this.transport;
      try {
        const response = await fetch(url, {
          method,
          body,
          headers: { ...headers, authorization },
          signal: signal ? AbortSignal.any([signal, silence.signal]) : silence.signal,
          ...(streamed && { duplex: "half" }),
        });
        if (!response.ok) throw await errorOf(response);
        return await read(response);
      } catch (error) {
        signal?.throwIfAborted();
        if (error instanceof SyntaxError) throw unreachable(url, new Error("what answered does not speak JSON"));
        throw error instanceof RequestError ? error : unreachable(url, error);
      } finally {
        clearTimeout(timer);
      }
    };
    const sendWithLiveToken = (): Promise<Value> =>
      send().catch((error: unknown) => {
        if (!hasCode(error, "TOKEN_EXPIRED") || !credential.renewable) throw error;
        credential.forget();
        if (streamed) throw error;
        return send();
      });
    return retry(sendWithLiveToken, { forMs: streamed ? 0 : retryForMs, idempotent, signal });
  }
}
