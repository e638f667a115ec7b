import type { Caller } from "../protocol/caller.ts";
import { BatonError, errorResponse } from "../protocol/errors.ts";
import { declaredBytes, decodeFrame, encodeFrame, parseResponseHead } from "../protocol/tunnel-frames.ts";
import { INLINE_MAX_BYTES, TunnelStream, type Wire } from "../protocol/tunnel-stream.ts";
import { LINK_BUFFER_MAX_BYTES, POOL_BYTES, STREAMS_MAX } from "../protocol/tunnel-window.ts";
import { free, relayed, sourceOf } from "./bodies.ts";
import type { Forward } from "./forward.ts";
import { headersForCaller, headersForSidecar, isRedirect } from "./headers.ts";

export type TunnelLink = { send(message: Uint8Array): void; bufferedBytes(): number };

const NO_BODY_STATUSES = new Set([204, 205, 304]);

/**
 * The gateway's end of one sandbox link's tunnel. It keeps nothing in storage: an object that wakes makes a new one,
 * whose epoch tells its streams from any that the sidecar still has.
 */
export class GatewayTunnel {
  readonly #link: TunnelLink;
  readonly #wire: Wire;
  readonly #open = new Map<number, { stream: TunnelStream; caller: Caller }>();
  #lastId = 0;
  #closed = false;

  constructor(link: TunnelLink) {
    this.#link = link;
    const epoch = crypto.getRandomValues(new Uint32Array(1))[0] as number;
    this.#wire = { epoch, pool: { freeBytes: POOL_BYTES }, send: (message) => this.#send(message) };
  }

  get openStreams(): number {
    return this.#open.size;
  }

  /** Never rejects. A 503 or a 429 of its own means that the request was not sent. */
  fetch(request: Request, { caller, deadlineMs }: Pick<Forward, "caller" | "deadlineMs">): Promise<Response> {
    if (this.#closed || this.#congested() || request.signal.aborted) return Promise.resolve(errorResponse(notSent()));
    if (this.#open.size >= STREAMS_MAX) {
      const message = `This sandbox already has ${STREAMS_MAX} requests in progress. Try again when one has ended.`;
      return Promise.resolve(errorResponse({ code: "RATE_LIMIT_EXCEEDED", message }));
    }
    return new Promise((answer) => this.#exchange(request, caller, deadlineMs, answer));
  }

  #exchange(request: Request, caller: Caller, deadlineMs: number, answer: (response: Response) => void): void {
    this.#lastId = (this.#lastId + 1) >>> 0;
    const id = this.#lastId;
    const abandon = (): void => stream.reset(new Error("The caller left."));
    const deadline = new Deadline(deadlineMs, () => stream.reset(timedOut(deadlineMs, stream.headSent)));

    const stream: TunnelStream = new TunnelStream(this.#wire, id, {
      head: (text, whole) => {
        deadline.cancel();
        const { status, headers } = parseResponseHead(text);
        if (isRedirect(status)) return stream.reset(mayHaveRun("The sandbox answered with a redirect."));
        const init = { status, headers: headersForCaller(headers) };
        const empty = request.method === "HEAD" || NO_BODY_STATUSES.has(status);
        answer(
          new Response(
            empty
              ? null
              : ((whole as Uint8Array<ArrayBuffer> | undefined) ??
                  relayed(stream.body(abandon), declaredBytes(headers))),
            init,
          ),
        );
        if (whole) stream.close();
        else if (empty) abandon();
      },
      drained: () => stream.close(),
      closed: (error) => {
        deadline.cancel();
        this.#open.delete(id);
        // Once the caller has its head this settles nothing, and the failure reaches it through the body.
        if (error) answer(errorResponse(explain(error, stream.headSent)));
      },
    });
    this.#open.set(id, { stream, caller });
    request.signal.addEventListener("abort", abandon);

    const { pathname, search } = new URL(request.url);
    const headers = headersForSidecar(request.headers);
    const length = declaredBytes(headers);
    const source = request.body ? sourceOf(request.body, length, () => deadline.extend()) : undefined;
    const short = length !== undefined && length <= INLINE_MAX_BYTES;
    stream
      .send({ method: request.method, target: pathname + search, headers }, source, short)
      .catch((error: Error) => stream.receivedAll || stream.reset(error));
  }

  /** Takes a binary message of the link. Throws if it is malformed, and the link should then be closed. */
  receive(message: Uint8Array): void {
    const frame = decodeFrame(message);
    const { kind, epoch, stream } = frame;
    if (this.#congested()) this.#shed();
    else if (epoch === this.#wire.epoch) this.#open.get(stream)?.stream.receive(frame);
    else if (kind !== "reset") this.#send(encodeFrame({ kind: "reset", epoch, stream }));
  }

  cut(revoked: (caller: Caller) => boolean): void {
    for (const { stream, caller } of this.#open.values()) {
      if (!revoked(caller)) continue;
      // A 401 would promise that nothing happened.
      const cause = "This credential was revoked.";
      stream.reset(stream.headSent ? mayHaveRun(cause) : new BatonError("TOKEN_REVOKED", cause));
    }
  }

  close(): void {
    this.#closed = true;
    for (const { stream } of this.#open.values()) stream.close(new Error("The sandbox's link closed."));
  }

  // Windows keep an honest sidecar's queue below this. It stops one that grants credit and does not read.
  #congested(): boolean {
    return this.#link.bufferedBytes() > LINK_BUFFER_MAX_BYTES;
  }

  #send(message: Uint8Array): void {
    if (this.#closed) return;
    try {
      this.#link.send(message);
      free(message);
    } catch {
      this.close();
    }
  }

  #shed(): void {
    for (const { stream } of this.#open.values()) stream.reset(new Error("The sandbox stopped reading its link."));
  }
}

class Deadline {
  readonly #ms: number;
  readonly #expire: () => void;
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(ms: number, expire: () => void) {
    this.#ms = ms;
    this.#expire = expire;
    this.#timer = setTimeout(expire, ms);
  }

  extend(): void {
    if (this.#timer === undefined) return;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(this.#expire, this.#ms);
  }

  cancel(): void {
    if (this.#timer !== undefined) clearTimeout(this.#timer);
    this.#timer = undefined;
  }
}

const notSent = (): BatonError =>
  new BatonError("NOT_READY", "The sandbox's sidecar cannot be reached, so the request was not sent. Try again.");

const mayHaveRun = (cause: string): BatonError =>
  new BatonError("SIDECAR_UPSTREAM_UNAVAILABLE", `${cause} The request may have run.`);

const timedOut = (deadlineMs: number, sent: boolean): BatonError =>
  sent
    ? new BatonError("TIMEOUT", `The request made no progress for ${deadlineMs} ms. It may have run.`)
    : new BatonError("VALIDATION_ERROR", `body: did not arrive within ${deadlineMs} ms.`);

function explain(error: Error, sent: boolean): BatonError {
  if (error instanceof BatonError) return error;
  return sent ? mayHaveRun(error.message) : notSent();
}
