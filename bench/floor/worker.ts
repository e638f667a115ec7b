// The least that workerd can do for a request: no credential, no validation, no ledger.
import { DurableObject } from "cloudflare:workers";

type Env = { COUNTER: DurableObjectNamespace<Counter>; RELAY: DurableObjectNamespace<Relay>; UPSTREAM: Fetcher };

const BATCH_CHARS = 64 * 1024;

export class Counter extends DurableObject {
  private readonly sql = this.ctx.storage.sql;

  constructor(ctx: DurableObjectState, env: Cloudflare.Env) {
    super(ctx, env);
    this.sql.exec("CREATE TABLE IF NOT EXISTS counter (id INTEGER PRIMARY KEY, value INTEGER)");
  }

  count(): number {
    const write = "INSERT INTO counter VALUES (1, 1) ON CONFLICT DO UPDATE SET value = value + 1 RETURNING value";
    return this.sql.exec<{ value: number }>(write).one().value;
  }

  /** Streams `count` server-sent events of about `bytes` each, from memory. */
  override fetch(request: Request): Response {
    const query = new URL(request.url).searchParams;
    const [count, data] = [Number(query.get("count")), "x".repeat(Number(query.get("bytes")))];
    const encoder = new TextEncoder();
    let id = 0;
    const pull = (stream: ReadableStreamDefaultController): void => {
      let batch = "";
      while (id < count && batch.length < BATCH_CHARS) batch += `id: ${++id}\ndata: ${data}\n\n`;
      stream.enqueue(encoder.encode(batch));
      if (id === count) stream.close();
    };
    return new Response(new ReadableStream({ pull }), { headers: { "content-type": "text/event-stream" } });
  }
}

/** Passes each message from one hibernatable socket to the other. */
export class Relay extends DurableObject {
  override fetch(): Response {
    const { 0: client, 1: server } = new WebSocketPair();
    this.ctx.acceptWebSocket(server);
    return new Response(null, { status: 101, webSocket: client });
  }

  override webSocketMessage(from: WebSocket, message: string | ArrayBuffer): void {
    for (const socket of this.ctx.getWebSockets()) if (socket !== from) socket.send(message);
  }
}

export default {
  async fetch(request, env): Promise<Response> {
    const [, kind, name = ""] = new URL(request.url).pathname.split("/");
    if (kind === "relay") return env.RELAY.getByName(name).fetch(request);
    if (kind === "events") return env.COUNTER.getByName(name).fetch(request);
    if (kind !== "object") return env.UPSTREAM.fetch(request);
    return Response.json({ count: await env.COUNTER.getByName(name).count() });
  },
} satisfies ExportedHandler<Env>;
