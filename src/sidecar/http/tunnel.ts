import { errorResponse } from "../../protocol/errors.ts";
import { decodeFrame, parseRequestHead, type RequestHead } from "../../protocol/tunnel-frames.ts";
import { type Source, TunnelStream, type Wire } from "../../protocol/tunnel-stream.ts";
import { POOL_BYTES } from "../../protocol/tunnel-window.ts";

export type Handler = (request: Request) => Response | Promise<Response>;

/** The sidecar's end of the tunnel, for one connection of the sandbox link. */
export class SidecarTunnel {
  readonly #send: (message: Uint8Array) => void;
  readonly #handler: Handler;
  readonly #open = new Map<number, TunnelStream>();
  #wire: Wire | undefined;

  constructor(send: (message: Uint8Array) => void, handler: Handler) {
    this.#send = send;
    this.#handler = handler;
  }

  get openStreams(): number {
    return this.#open.size;
  }

  /** Takes a binary message of the link. Throws if it is malformed, and the link should then be dropped. */
  receive(message: Uint8Array): void {
    const frame = decodeFrame(message);
    if (frame.kind === "head" && frame.epoch !== this.#wire?.epoch) {
      // The Sandbox object has started afresh, and nobody reads what it had asked for before.
      this.close();
      this.#wire = { epoch: frame.epoch, pool: { freeBytes: POOL_BYTES }, send: this.#send };
    }
    if (frame.epoch !== this.#wire?.epoch) return;
    const known = this.#open.get(frame.stream);
    (known ?? (frame.kind === "head" ? this.#accept(this.#wire, frame.stream) : undefined))?.receive(frame);
  }

  close(): void {
    for (const stream of this.#open.values()) stream.close(new Error("The link to the gateway closed."));
  }

  #accept(wire: Wire, id: number): TunnelStream {
    const abort = new AbortController();
    const stream: TunnelStream = new TunnelStream(wire, id, {
      head: (text, whole) => {
        const head = parseRequestHead(text);
        // A handler that stops reading may still answer, so cancelling the body only withholds credit.
        const body = whole ?? stream.body(() => {});
        this.#answer(stream, head, body, abort.signal).then(
          () => stream.close(),
          (error: Error) => stream.reset(error),
        );
      },
      closed: (error) => {
        this.#open.delete(id);
        if (error) abort.abort(error);
      },
    });
    this.#open.set(id, stream);
    return stream;
  }

  async #answer(stream: TunnelStream, head: RequestHead, body: Body, signal: AbortSignal): Promise<void> {
    const request = toRequest(head, body, signal);
    const response = request
      ? await this.#handler(request)
      : errorResponse({ code: "UNSUPPORTED", message: `The sidecar does not take ${head.method} requests.` });
    const headers = [...response.headers];
    // JSON is of no use in part, so nothing is lost by holding its head back. A feed's head must go at once.
    const gather = response.headers.get("content-type")?.startsWith("application/json") ?? false;
    await stream.send(
      { status: response.status, headers },
      response.body ? sourceOf(response.body) : undefined,
      gather,
    );
  }
}

type Body = Uint8Array | ReadableStream<Uint8Array>;

const UNFETCHABLE_METHODS = new Set(["CONNECT", "TRACE", "TRACK"]);

function toRequest({ method, target, headers }: RequestHead, body: Body, signal: AbortSignal): Request | undefined {
  if (UNFETCHABLE_METHODS.has(method)) return undefined;
  const hasBody = method !== "GET" && method !== "HEAD";
  const init = { method, headers, body: hasBody ? body : null, signal, duplex: "half" };
  return new Request(`http://sidecar${target}`, init as RequestInit);
}

function sourceOf(body: ReadableStream<Uint8Array>): Source {
  const reader = body.getReader();
  return { read: async () => (await reader.read()).value, cancel: () => void reader.cancel().catch(() => {}) };
}
