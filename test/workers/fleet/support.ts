import { createExecutionContext, evictDurableObject, runInDurableObject } from "cloudflare:test";
import { env, exports } from "cloudflare:workers";
import { expect } from "vitest";
import { type Env, sandboxStub } from "../../../src/durable/env.ts";
import type { ErrorBody } from "../../../src/protocol/errors.ts";
import type { EventPage, FeedEvent, SessionSummary } from "../../../src/protocol/events.ts";
import type { SandboxAddress } from "../../../src/protocol/objects.ts";
import {
  BOOT_ID_HEADER,
  LINK_VERSION,
  LINK_VERSION_HEADER,
  SANDBOX_LINK_PATH,
} from "../../../src/protocol/sandbox-link.ts";
import type { CreatedSandbox, MintedToken, TokenRequest } from "../../../src/protocol/sandboxes.ts";
import worker from "../../../src/worker/index.ts";

export type Init = {
  token?: string;
  json?: unknown;
  body?: BodyInit;
  headers?: Record<string, string>;
  /** Serves the request with other variables in the Worker. The objects keep their own. */
  env?: Env;
};

export function call(method: string, path: string, init: Init = {}): Promise<Response> {
  const headers = { ...(init.token && { authorization: `Bearer ${init.token}` }), ...init.headers };
  const body = init.json === undefined ? init.body : JSON.stringify(init.json);
  const request = new Request(`https://gateway.test${path}`, { method, headers, body });
  return init.env ? worker.fetch(request, init.env, createExecutionContext()) : exports.default.fetch(request);
}

export async function ok<Body>(answer: Promise<Response>): Promise<Body> {
  const response = await answer;
  if (!response.ok) throw new Error(`${response.status} ${await response.text()}`);
  return response.json();
}

/** The status, with the error's code if there is one: `"404 NOT_FOUND"`. */
export async function outcome(answer: Promise<Response> | Response): Promise<string> {
  const response = await answer;
  if (response.status >= 400) return `${response.status} ${(await response.json<ErrorBody>()).error.code}`;
  response.webSocket?.accept();
  response.webSocket?.close();
  await response.body?.cancel();
  return String(response.status);
}

export const messageOf = async (answer: Promise<Response>): Promise<string> =>
  (await (await answer).json<ErrorBody>()).error.message;

export const inObject = <Value>(
  stub: unknown,
  work: (storage: DurableObjectStorage) => Value,
): Promise<Awaited<Value>> =>
  runInDurableObject(stub as DurableObjectStub, async (_, { storage }): Promise<Awaited<Value>> => await work(storage));

/** Every stored row and key of an object, as text. */
export const dump = (stub: unknown): Promise<string> =>
  inObject(stub, ({ sql, kv }) => {
    const tables = sql.exec<{ name: string }>("SELECT name FROM sqlite_master WHERE type = 'table'").toArray();
    const own = tables.filter(({ name }) => !name.startsWith("_cf_"));
    return JSON.stringify([...own.map(({ name }) => sql.exec(`SELECT * FROM ${name}`).toArray()), ...kv.list()]);
  });

export type TestAccount = { id: string; apiKey: string };

export const newAccount = (): Promise<TestAccount> =>
  ok(call("POST", "/v1/accounts", { token: env.BATON_ROOT_KEY, json: { name: "test" } }));

export class TestSandbox {
  readonly id: string;
  readonly apiKey: string;
  readonly address: SandboxAddress;
  readonly sidecarToken: string;

  constructor(account: TestAccount, created: Pick<CreatedSandbox, "id" | "sidecarToken">) {
    this.id = created.id;
    this.apiKey = account.apiKey;
    this.address = { accountId: account.id, sandboxId: created.id };
    this.sidecarToken = created.sidecarToken as string;
  }

  get stub(): ReturnType<typeof sandboxStub> {
    return sandboxStub(env, this.address);
  }

  call(method: string, path: string, init?: Init): Promise<Response> {
    return call(method, `/v1/sandboxes/${this.id}${path}`, { token: this.apiKey, ...init });
  }

  mint(json: Partial<TokenRequest>, init?: Init): Promise<MintedToken> {
    return ok(this.call("POST", "/scoped-token", { json: { scope: "session-runtime", ...json }, ...init }));
  }

  async events(query = ""): Promise<FeedEvent[]> {
    return (await ok<EventPage>(this.call("GET", `/events?limit=1000&${query}`))).events;
  }

  /** Reports to the Sandbox as a Session would. */
  async report(sessionId: string, fields: Partial<SessionSummary>, types: string[] = [], firstSeq = 1): Promise<void> {
    const at = new Date().toISOString();
    const summary = { sessionId, kind: "plain", state: "running", revision: 1, updatedAt: at, ...fields } as const;
    const events = types.map((type, index) => ({ seq: firstSeq + index, event: { type, at, data: {} } }));
    expect(await this.stub.report(sessionId, { summary, events })).toMatchObject({ ok: true });
  }

  dial(bootId = "boot-1", token = this.sidecarToken, path = SANDBOX_LINK_PATH): Promise<Response> {
    const headers = { upgrade: "websocket", [LINK_VERSION_HEADER]: String(LINK_VERSION), [BOOT_ID_HEADER]: bootId };
    return call("GET", path, { token, headers });
  }

  /** Links as a sidecar that answers probes and nothing else. */
  async link(bootId?: string, token?: string): Promise<Peer> {
    const peer = await Peer.of(this.dial(bootId, token));
    peer.replies.set("probe", { type: "alive" });
    peer.send({
      type: "hello",
      sidecarVersion: "9.9.9",
      filesystemIncarnationId: "6f1c1f0e-3c55-4b0a-9a51-0d5f3c1f7e11",
      filesystemIncarnationProvenance: "fresh",
      draining: false,
    });
    await peer.next("welcome");
    return peer;
  }

  evict(): Promise<void> {
    return evictDurableObject(this.stub as unknown as DurableObjectStub);
  }
}

export async function newSandbox(json: object = {}, owner?: TestAccount): Promise<TestSandbox> {
  const account = owner ?? (await newAccount());
  return new TestSandbox(account, await ok(call("POST", "/v1/sandboxes", { token: account.apiKey, json })));
}

type Message = { type: string } & Record<string, unknown>;

/** The far end of a socket that carries JSON. */
export class Peer {
  readonly socket: WebSocket;
  readonly closed: Promise<number>;
  readonly replies = new Map<string, Message>();
  readonly #unread: Message[] = [];

  constructor(socket: WebSocket) {
    this.socket = socket;
    this.closed = new Promise((resolve) => socket.addEventListener("close", ({ code }) => resolve(code)));
    socket.addEventListener("message", ({ data }) => {
      if (typeof data !== "string") return;
      const message: Message = JSON.parse(data);
      const reply = this.replies.get(message.type);
      if (reply) this.send(reply);
      this.#unread.push(message);
    });
    socket.accept();
  }

  static async of(answer: Promise<Response>): Promise<Peer> {
    const response = await answer;
    if (!response.webSocket) throw new Error(await outcome(response));
    return new Peer(response.webSocket);
  }

  send(message: Message): void {
    this.socket.send(JSON.stringify(message));
  }

  /** The first unread message of this type. */
  async next<Expected = Message>(type: string): Promise<Expected> {
    const position = (): number => this.#unread.findIndex((message) => message.type === type);
    await expect.poll(position, { message: `a ${type} message` }).not.toBe(-1);
    return this.#unread.splice(position(), 1)[0] as Expected;
  }
}
