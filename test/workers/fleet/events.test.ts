import { evictAllDurableObjects, runDurableObjectAlarm } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { type EventSourceMessage, EventSourceParserStream } from "eventsource-parser/stream";
import { afterEach, describe, expect, it, vi } from "vitest";
import { Account } from "../../../src/durable/account/account.ts";
import { accountStub } from "../../../src/durable/env.ts";
import { bearerProtocol } from "../../../src/protocol/bearer.ts";
import { EventPage, type FeedEvent, SessionPage } from "../../../src/protocol/events.ts";
import { DAY_MS } from "../../../src/protocol/limits.ts";
import { call, newAccount, newSandbox, ok, outcome, Peer } from "./support.ts";

const SSE = { accept: "text/event-stream" };
const numbered = (count: number): string[] => Array.from({ length: count }, (_, index) => `test.${index}`);
const typesOf = (events: FeedEvent[]): string[] =>
  events.map(({ type }) => type).filter((type) => type.startsWith("test."));

async function stream(answer: Promise<Response>): Promise<() => Promise<EventSourceMessage | undefined>> {
  const body = (await answer).body as ReadableStream;
  const reader = body.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream()).getReader();
  return async function next(): Promise<EventSourceMessage | undefined> {
    const { value } = await reader.read();
    return value?.event === "heartbeat" ? next() : value;
  };
}

afterEach(() => {
  vi.restoreAllMocks();
  vi.useRealTimers();
});

describe("a sandbox's log", () => {
  it("pages through every event once, though a report came twice", async () => {
    const sandbox = await newSandbox();
    await sandbox.report("s", {}, numbered(150));
    await sandbox.evict();
    await sandbox.report("s", {}, numbered(250));
    const events: FeedEvent[] = [];
    for (let since = 0, more = true; more; ) {
      const page = EventPage.parse(await ok(sandbox.call("GET", `/events?since=${since}&limit=64`)));
      events.push(...page.events);
      ({ cursor: since, more } = page);
    }
    expect(typesOf(events)).toEqual(numbered(250));
    expect(typesOf(await sandbox.events("last=2&sessionId=s"))).toEqual(["test.248", "test.249"]);
  });

  it("tells a token's story, with its refusals", async () => {
    const sandbox = await newSandbox();
    const { token, tokenId } = await sandbox.mint({ sessionId: "s", subject: "ana" });
    await sandbox.mint({ sessionId: "s", subject: "bo" });
    await sandbox.call("DELETE", "", { token });
    await expect.poll(() => sandbox.events("type=refused")).toHaveLength(1);
    await ok(sandbox.call("POST", "/revocations", { json: { tokenId } }));
    expect(await sandbox.events(`tokenId=${tokenId}`)).toMatchObject([
      { type: "token.minted", subject: "ana", sessionId: "s" },
      { type: "refused", subject: "ana", data: { code: "FORBIDDEN", route: "DELETE /v1/sandboxes/:sandboxId" } },
      { type: "revocation", data: { kind: "token" } },
    ]);
  });

  it("keeps only so many refusals a minute, and counts the rest", async () => {
    const sandbox = await newSandbox();
    const caller = { access: "api-key", accountId: sandbox.address.accountId, keyId: "k" } as const;
    const refuse = (): Promise<unknown> =>
      sandbox.stub.noteRefusal(caller, { code: "FORBIDDEN", route: "r", requestId: "i" });
    vi.setSystemTime(Date.now());
    await Promise.all(Array.from({ length: 200 }, refuse));
    vi.setSystemTime(Date.now() + 60_000);
    await refuse();
    const refusals = await sandbox.events("type=refused");
    expect([refusals.length, refusals.at(-1)?.data.omittedBefore]).toEqual([121, 80]);
  });

  it("drops what is past its retention, with ended sessions, and tells a late reader", async () => {
    const sandbox = await newSandbox();
    const token = sandbox.apiKey;
    await sandbox.report("ended", { state: "exited" }, numbered(3));
    await sandbox.report("live", {});
    const listed = async (): Promise<string[]> =>
      (await ok<SessionPage>(call("GET", "/v1/sessions", { token }))).sessions.map(({ sessionId }) => sessionId);
    await expect.poll(listed).toEqual(["live", "ended"]);
    vi.setSystemTime(Date.now() + 31 * DAY_MS);
    for (const stub of [sandbox.stub, accountStub(env, sandbox.address.accountId)]) {
      expect(await runDurableObjectAlarm(stub as unknown as DurableObjectStub)).toBe(true);
    }
    await sandbox.evict();
    await sandbox.report("live", {}, ["test.late"]);
    expect(await ok(sandbox.call("GET", "/events?since=1"))).toMatchObject({
      gap: true,
      events: [{ id: 5, type: "test.late" }],
    });
    expect(await listed()).toEqual(["live"]);
  });

  it.each(["since=-1", "since=soon", "limit=0", "limit=1001"])("refuses %s", async (query) => {
    expect(await outcome((await newSandbox()).call("GET", `/events?${query}`))).toBe("400 VALIDATION_ERROR");
  });
});

describe("following", () => {
  it("streams the backlog and then what is new, while the object hibernates between", async () => {
    const sandbox = await newSandbox();
    await sandbox.report("s", {}, numbered(250));
    const next = await stream(
      sandbox.call("GET", "/events?sessionId=s&since=0", { headers: { ...SSE, "last-event-id": "11" } }),
    );
    const events: FeedEvent[] = [];
    const readUntil = async (count: number): Promise<void> => {
      while (events.length < count) {
        const { event, data } = (await next()) as EventSourceMessage;
        if (event === undefined) events.push(JSON.parse(data));
      }
    };
    await readUntil(240);
    await sandbox.evict();
    await sandbox.report("other", {}, ["test.other"]);
    await sandbox.report("s", {}, numbered(251));
    await readUntil(241);
    expect(typesOf(events)).toEqual(numbered(251).slice(10));
  });

  it("ends a revoked token's stream and socket, and no other's", async () => {
    const sandbox = await newSandbox();
    const [leaked, kept] = [await sandbox.mint({ scope: "project" }), await sandbox.mint({ scope: "project" })];
    const open = (token: string): Promise<Peer> => {
      const headers = { upgrade: "websocket", "sec-websocket-protocol": `baton.v1, ${bearerProtocol(token)}` };
      return Peer.of(sandbox.call("GET", "/events?since=now", { token: undefined, headers }));
    };
    const [socket, otherSocket] = [await open(leaked.token), await open(kept.token)];
    const next = await stream(sandbox.call("GET", "/events?since=now", { token: leaked.token, headers: SSE }));
    expect(await next()).toMatchObject({ event: "ready" });
    await sandbox.evict();
    await ok(sandbox.call("POST", "/revocations", { json: { tokenId: leaked.tokenId } }));
    expect(await next()).toMatchObject({ event: "error", data: expect.stringContaining("TOKEN_REVOKED") });
    expect(await next()).toBeUndefined();
    expect(await socket.closed).toBe(4003);
    expect(await otherSocket.next("event")).toMatchObject({ event: { type: "revocation" } });
  });
});

describe("the fleet's view", () => {
  it("has every sandbox's sessions and lifecycle events, and not the chatter", async () => {
    const account = await newAccount();
    const token = account.apiKey;
    const [one, two] = [await newSandbox({}, account), await newSandbox({}, account)];
    const feed = await Peer.of(
      call("GET", "/v1/events?type=agent.state", { token, headers: { upgrade: "websocket" } }),
    );
    await one.report("a", { revision: 2, agent: { state: "blocked" } }, ["viewer.attach", "agent.state"]);
    await one.report("a", { revision: 1, agent: { state: "working" } });
    expect(await feed.next("event")).toMatchObject({ event: { sandboxId: one.id, sessionId: "a" } });
    await evictAllDurableObjects();
    await two.report("b", { state: "exited" }, ["agent.state"]);
    expect(await feed.next("event")).toMatchObject({ event: { sandboxId: two.id, sessionId: "b" } });

    const list = async (query: string): Promise<SessionPage> =>
      SessionPage.parse(await ok(call("GET", `/v1/sessions?${query}`, { token })));
    expect((await list("agent=blocked")).sessions).toMatchObject([{ sandboxId: one.id, sessionId: "a" }]);
    expect((await list("state=exited")).sessions).toMatchObject([{ sessionId: "b" }]);
    const second = await list(`limit=1&cursor=${(await list("limit=1")).cursor}`);
    expect([second.sessions[0]?.sessionId, second.cursor]).toEqual(["a", undefined]);
    expect(await ok(call("GET", "/v1/events?type=viewer.attach", { token }))).toMatchObject({ events: [] });
  });

  it("gets each event once, though the Account's answer was lost and the Sandbox evicted", async () => {
    const sandbox = await newSandbox();
    const { receive } = Account.prototype;
    let lost = false;
    const fault = vi.spyOn(Account.prototype, "receive").mockImplementation(async function (this: Account, news) {
      await receive.call(this, news);
      lost ||= news.events.some(({ type }) => type === "test.0");
      return { ok: false, error: { code: "TIMEOUT", message: "Lost" } };
    });
    await sandbox.report("s", {}, numbered(3));
    await expect.poll(() => lost).toBe(true);
    fault.mockImplementation(async () => ({ ok: false, error: { code: "NOT_READY", message: "Down" } }));
    await sandbox.report("s", {}, numbered(6));
    await sandbox.evict();
    fault.mockRestore();
    const read = async (): Promise<string[]> =>
      typesOf((await ok<EventPage>(call("GET", "/v1/events", { token: sandbox.apiKey }))).events);
    await expect.poll(read).toEqual(numbered(6));
  });
});
