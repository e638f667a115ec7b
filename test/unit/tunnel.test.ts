import { setImmediate as turn } from "node:timers/promises";
import * as fc from "fast-check";
import { describe, expect, it, vi } from "vitest";
import type { Caller } from "../../src/protocol/caller.ts";
import { BatonError } from "../../src/protocol/errors.ts";
import { KIB, MIB } from "../../src/protocol/limits.ts";
import { decodeFrame, encodeFrame, type Frame, NO_BYTES } from "../../src/protocol/tunnel-frames.ts";
import {
  LINK_BUFFER_MAX_BYTES,
  POOL_BYTES,
  STREAMS_MAX,
  WINDOW_BASE_BYTES,
  WINDOW_FULL_BYTES,
} from "../../src/protocol/tunnel-window.ts";
import { GatewayTunnel } from "../../src/proxy/gateway-tunnel.ts";
import { type Handler, SidecarTunnel } from "../../src/sidecar/http/tunnel.ts";

// Node has neither of workerd's byte streams. Like them, this one is done with a chunk once its write has settled.
class CopyingStream extends TransformStream<Uint8Array, Uint8Array> {
  constructor() {
    super({ transform: (chunk, controller) => controller.enqueue(chunk.slice()) });
  }
}
vi.stubGlobal("IdentityTransformStream", CopyingStream);
vi.stubGlobal("FixedLengthStream", CopyingStream);

const callerOf = (keyId: string): Caller => ({ access: "api-key", accountId: "account", keyId });

/** The two real ends, joined by a link that delivers in order and a little later. */
class Link {
  readonly down: Frame[] = [];
  readonly up: Frame[] = [];
  readonly sidecar: SidecarTunnel;
  gateway = this.newGateway();
  bufferedBytes = 0;

  constructor(handler: Handler) {
    this.sidecar = new SidecarTunnel((message) => {
      this.up.push(decodeFrame(message.slice()));
      setImmediate(() => this.gateway.receive(message));
    }, handler);
  }

  newGateway(): GatewayTunnel {
    const send = (lent: Uint8Array): void => {
      const message = lent.slice();
      this.down.push(decodeFrame(message));
      setImmediate(() => this.sidecar.receive(message));
    };
    return new GatewayTunnel({ send, bufferedBytes: () => this.bufferedBytes });
  }

  fetch(path: string, init: RequestInit & { keyId?: string; deadlineMs?: number } = {}): Promise<Response> {
    const request = new Request(`http://sidecar${path}`, { ...init, duplex: "half" } as RequestInit);
    return this.gateway.fetch(request, {
      caller: callerOf(init.keyId ?? "key"),
      deadlineMs: init.deadlineMs ?? 60_000,
    });
  }

  /** Waits until no frame has crossed for several turns. */
  async quiet(): Promise<void> {
    for (let still = 0, seen = -1; still < 10; await turn()) {
      still = seen === this.up.length + this.down.length ? still + 1 : 0;
      seen = this.up.length + this.down.length;
    }
  }

  async expectNoStreams(): Promise<void> {
    await this.quiet();
    expect([this.gateway.openStreams, this.sidecar.openStreams]).toEqual([0, 0]);
  }

  /** Sends the gateway a frame for its latest request, as a hostile sidecar might. */
  forge(frame: object): void {
    const { epoch, stream } = this.down.at(-1) as Frame;
    this.gateway.receive(encodeFrame({ epoch, stream, bytes: NO_BYTES, end: false, ...frame } as Frame));
  }
}

function streamOf(chunks: Iterable<Uint8Array>, cancel?: () => void): ReadableStream<Uint8Array> {
  const iterator = chunks[Symbol.iterator]();
  return new ReadableStream({
    type: "bytes",
    pull(controller) {
      const next = iterator.next();
      if (!next.done) return controller.enqueue(new Uint8Array(next.value));
      controller.close();
      controller.byobRequest?.respond(0);
    },
    cancel,
  });
}

function* endless(): Generator<Uint8Array> {
  for (;;) yield new Uint8Array(64 * KIB);
}

const never = (): Promise<Response> => new Promise(() => {});
const carried = (frames: Frame[]): number =>
  frames.reduce((sum, frame) => sum + ("bytes" in frame ? frame.bytes.length : 0), 0);
const failure = async (response: Response): Promise<[number, string]> => [
  response.status,
  ((await response.json()) as { error: { code: string } }).error.code,
];
const OK_HEAD = { kind: "head", text: JSON.stringify({ status: 200, headers: [] }) };

describe("an exchange", () => {
  it("is one message each way when it is small", async () => {
    const link = new Link(async (request) => Response.json({ got: await request.text(), url: request.url }));
    const response = await link.fetch("/a%2Fb?c=d", {
      method: "PATCH",
      body: "hello",
      headers: { "content-length": "5" },
    });
    expect(await response.json()).toEqual({ got: "hello", url: "http://sidecar/a%2Fb?c=d" });
    await link.expectNoStreams();
    expect([link.down.length, link.up.length]).toEqual([1, 1]);
  });

  it("carries any bodies intact, however they are cut, interleaved or abandoned", async () => {
    const size = fc.oneof(
      fc.integer({ min: 1, max: 40 }),
      fc.integer({ min: 15 * KIB, max: 17 * KIB }),
      fc.integer({ min: 1, max: 700 * KIB }),
    );
    const exchange = fc.record({ sizes: fc.array(size, { maxLength: 6 }), json: fc.boolean(), leave: fc.boolean() });
    await fc.assert(
      fc.asyncProperty(fc.array(exchange, { minLength: 1, maxLength: 6 }), async (exchanges) => {
        const link = new Link(({ body, headers }) => new Response(body, { headers }));
        await Promise.all(
          exchanges.map(async ({ sizes, json, leave }, id) => {
            const chunks = sizes.map((bytes, at) => Buffer.alloc(bytes, `${id}:${at};`));
            const headers = { "content-type": json ? "application/json" : "text/plain" };
            const response = await link.fetch("/", { method: "POST", body: streamOf(chunks), headers });
            if (leave) return response.body?.cancel();
            expect(Buffer.from(await response.arrayBuffer()).equals(Buffer.concat(chunks))).toBe(true);
          }),
        );
        await link.expectNoStreams();
      }),
      { numRuns: 100 },
    );
  });

  it("answers before an upload has ended, and stops the upload", async () => {
    const link = new Link(() => Response.json({ no: true }, { status: 403 }));
    const cancelled = vi.fn();
    expect((await link.fetch("/", { method: "PUT", body: streamOf(endless(), cancelled) })).status).toBe(403);
    await link.expectNoStreams();
    expect(cancelled).toHaveBeenCalled();
  });
});

describe("flow control", () => {
  it("holds an upload that the handler does not read", async () => {
    const link = new Link(never);
    void link.fetch("/", { method: "PUT", body: streamOf(endless()) });
    await link.quiet();
    expect(carried(link.down)).toBeGreaterThan(0);
    expect(carried(link.down)).toBeLessThanOrEqual(WINDOW_BASE_BYTES);
    link.gateway.close();
  });

  it("bounds all stalled readers together, and still serves another", async () => {
    const link = new Link(({ url }) => new Response(url.endsWith("/file") ? new Uint8Array(MIB) : streamOf(endless())));
    const stalled = 100;
    let readBytes = 0;
    for (let i = 0; i < stalled; i++) {
      const reader = ((await link.fetch("/")).body as ReadableStream<Uint8Array>).getReader();
      for (let reads = 0; reads < 8; reads++) readBytes += (await reader.read()).value?.length ?? 0;
    }
    await link.quiet();
    // A window is at least a quarter full when its sender stops, so this shows that the pool was used up.
    expect(carried(link.up) - readBytes).toBeGreaterThan(POOL_BYTES / 4);
    expect(carried(link.up) - readBytes).toBeLessThanOrEqual(POOL_BYTES + stalled * WINDOW_BASE_BYTES);
    expect((await (await link.fetch("/file")).arrayBuffer()).byteLength).toBe(MIB);
  });

  it("refuses a request beyond the limit without sending it", async () => {
    const link = new Link(never);
    for (let i = 0; i < STREAMS_MAX; i++) void link.fetch("/");
    expect(await failure(await link.fetch("/"))).toEqual([429, "RATE_LIMIT_EXCEEDED"]);
    expect(link.down).toHaveLength(STREAMS_MAX);
    link.gateway.close();
  });
});

describe("an ending", () => {
  it("aborts the handler when the caller leaves", async () => {
    let signal: AbortSignal | undefined;
    const link = new Link((request) => {
      signal = request.signal;
      return never();
    });
    const caller = new AbortController();
    void link.fetch("/", { signal: caller.signal });
    await link.quiet();
    expect(signal?.aborted).toBe(false);
    caller.abort();
    await link.expectNoStreams();
    expect(signal?.aborted).toBe(true);
  });

  it("fails a body that the sidecar could not finish", async () => {
    const link = new Link(
      () => new Response(new ReadableStream({ pull: (controller) => controller.error(new Error("disk")) })),
    );
    await expect(link.fetch("/").then((response) => response.text())).rejects.toThrow();
    await link.expectNoStreams();
  });

  it("is 502 for what was sent when the link closes, and 503 for what was not", async () => {
    const link = new Link(never);
    const sent = link.fetch("/");
    const unsent = link.fetch("/", {
      method: "POST",
      body: new ReadableStream({ type: "bytes" }),
      headers: { "content-length": "5" },
    });
    await link.quiet();
    link.gateway.close();
    expect(await failure(await sent)).toEqual([502, "SIDECAR_UPSTREAM_UNAVAILABLE"]);
    expect(await failure(await unsent)).toEqual([503, "NOT_READY"]);
    expect(await failure(await link.fetch("/"))).toEqual([503, "NOT_READY"]);
    expect(link.down).toHaveLength(1);
  });

  it("is 504 when the sidecar keeps silent", async () => {
    const link = new Link(never);
    expect(await failure(await link.fetch("/", { deadlineMs: 5 }))).toEqual([504, "TIMEOUT"]);
    await link.expectNoStreams();
  });

  it("cuts a revoked caller's streams and no others", async () => {
    const link = new Link(() => new Response(streamOf(endless())));
    const [revoked, kept] = await Promise.all([link.fetch("/", { keyId: "leaked" }), link.fetch("/")]);
    await link.quiet();
    link.gateway.cut(({ keyId }) => keyId === "leaked");
    await expect(revoked.arrayBuffer()).rejects.toThrow("revoked");
    expect((await kept.body?.getReader().read())?.done).toBe(false);
    await link.quiet();
    expect(link.sidecar.openStreams).toBe(1);
  });

  it("never gives a woken object the answer to its predecessor's request", async () => {
    const answers: ((response: Response) => void)[] = [];
    const link = new Link(() => new Promise((resolve) => answers.push(resolve)));
    void link.fetch("/old", { deadlineMs: 1e6 });
    await link.quiet();
    const old = link.gateway;
    link.gateway = link.newGateway();
    answers[0]?.(Response.json("old"));
    const pending = link.fetch("/new");
    await link.quiet();
    answers[1]?.(Response.json("new"));
    expect(await (await pending).json()).toBe("new");
    await link.expectNoStreams();
    old.close();
  });
});

describe("headers", () => {
  it("keeps a caller's credentials from the sidecar", async () => {
    const link = new Link(({ headers }) => Response.json([...headers.keys()]));
    const headers = {
      authorization: "Bearer k",
      cookie: "a=b",
      "x-api-key": "k",
      "sec-websocket-protocol": "bearer.k",
      range: "bytes=0-",
    };
    expect(await (await link.fetch("/", { headers })).json()).toEqual(["range"]);
  });

  it("lets an answer set no cookie, CORS rule, refresh or policy", async () => {
    const headers = {
      "content-type": "text/html",
      "set-cookie": "a=b",
      "access-control-allow-origin": "*",
      refresh: "0; url=/",
      "content-security-policy": "default-src *",
      "clear-site-data": '"*"',
    };
    const response = await new Link(() => new Response("<script></script>", { headers })).fetch("/");
    expect(Object.fromEntries(response.headers)).toEqual({
      "content-type": "text/html",
      "content-security-policy": "sandbox; default-src 'none'",
      "x-content-type-options": "nosniff",
      "cache-control": "no-store, no-transform",
    });
  });

  it("turns a redirect into a 502", async () => {
    const response = await new Link(() => Response.redirect("http://localhost/", 307)).fetch("/");
    expect([response.status, response.headers.get("location")]).toEqual([502, null]);
  });
});

describe("a hostile sidecar", () => {
  const head = (fields: object): object => ({
    kind: "head",
    text: JSON.stringify({ status: 200, headers: [], ...fields }),
  });

  it.each<[string, object[]]>([
    ["data before a head", [{ kind: "data" }]],
    ["two heads", [OK_HEAD, OK_HEAD]],
    ["an upgrade", [head({ status: 101 })]],
    ["a line break in a header", [head({ headers: [["etag", "a\r\nset-cookie: b"]] })]],
    ["more than its credit", [OK_HEAD, { kind: "data", bytes: new Uint8Array(WINDOW_BASE_BYTES) }]],
    ["a flood of tiny frames", [OK_HEAD, ...Array(100).fill({ kind: "data", bytes: new Uint8Array(1) })]],
    ["boundless credit", [{ kind: "credit", credit: WINDOW_FULL_BYTES }]],
  ])("is refused %s", (_, frames) => {
    const link = new Link(never);
    void link.fetch("/");
    expect(() => {
      for (const frame of frames) link.forge(frame);
    }).toThrow(BatonError);
    link.gateway.close();
  });

  it("cannot fill the socket by granting credit that it does not use", async () => {
    const link = new Link(never);
    const pending = link.fetch("/", { method: "PUT", body: streamOf(endless()) });
    await link.quiet();
    const before = carried(link.down);
    link.bufferedBytes = LINK_BUFFER_MAX_BYTES + 1;
    link.forge({ kind: "credit", credit: 512 * KIB });
    expect((await pending).status).toBe(502);
    expect(carried(link.down)).toBe(before);
  });

  it("gets nothing but a BatonError for any bytes", async () => {
    const link = new Link(never);
    void link.fetch("/");
    const { epoch, stream } = link.down[0] as Frame;
    await fc.assert(
      fc.property(fc.nat(5), fc.uint8Array({ maxLength: 40 }), fc.nat(60), (kind, tail, length) => {
        const message = Buffer.concat([encodeFrame({ kind: "credit", epoch, stream, credit: tail.length % 7 }), tail]);
        message[0] = kind === 3 ? 0 : kind;
        try {
          link.gateway.receive(message.subarray(0, length));
        } catch (error) {
          expect(error).toBeInstanceOf(BatonError);
        }
      }),
    );
    link.gateway.close();
  });
});
