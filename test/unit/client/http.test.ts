import { inspect } from "node:util";
import { expect, it } from "vitest";
import { Baton, type BatonOptions } from "../../../src/client/index.ts";
import { type ErrorCode, errorResponse } from "../../../src/protocol/errors.ts";

type Reply = ErrorCode | "cut" | "proxy-503" | object;

/** A client whose gateway gives these replies in turn, and then the last one for ever. */
function scripted(replies: Reply[], options: Partial<BatonOptions> = {}): { baton: Baton; requests: Request[] } {
  const requests: Request[] = [];
  const fetch: typeof globalThis.fetch = async (url, init) => {
    const reply = replies[requests.push(new Request(url, init)) - 1] ?? (replies.at(-1) as Reply);
    if (reply === "cut") throw new TypeError("fetch failed");
    if (reply === "proxy-503") return new Response("<h1>Unavailable</h1>", { status: 503 });
    return typeof reply === "string" ? errorResponse({ code: reply, message: reply }) : Response.json({ data: reply });
  };
  return { baton: new Baton({ url: "http://gateway.test/", apiKey: "secret-key", fetch, ...options }), requests };
}

it("sends an operation again, unchanged, until its outcome is known", async () => {
  const { baton, requests } = scripted(["cut", { status: "unknown" }, "TIMEOUT", { status: "replayed" }]);
  expect(await baton.sandbox("a").terminal("t").send({ text: "ls" })).toEqual({ status: "replayed" });
  const bodies = await Promise.all(requests.map((request) => request.text()));
  expect([bodies.length, new Set(bodies).size]).toEqual([4, 1]);
});

it.each<Reply>(["cut", "proxy-503", "INTERNAL_ERROR"])("does not repeat unnumbered input after %s", async (reply) => {
  const { baton, requests } = scripted([reply, {}]);
  await expect(baton.sandbox("a").terminal("t").input("x")).rejects.toMatchObject({ refused: false });
  expect(requests).toHaveLength(1);
});

it("does not repeat a command that ran and timed out, even on a route that may be repeated", async () => {
  const { baton, requests } = scripted(["PROCESS_TIMEOUT", {}]);
  await expect(baton.sandbox("a").processes.spawn("make")).rejects.toMatchObject({
    code: "PROCESS_TIMEOUT",
    refused: false,
  });
  expect(requests).toHaveLength(1);
});

it("does not call it a refusal when an earlier try may have got through", async () => {
  const { baton } = scripted(["cut", "UNAUTHORIZED"]);
  const sending = baton.sandbox("a").terminal("t").send({ text: "ls", operationId: "op" });
  await expect(sending).rejects.toMatchObject({ code: "UNAUTHORIZED", refused: false, operationId: "op" });
});

it("shares one token among calls, and fetches another when it has expired", async () => {
  let minted = 0;
  const { baton, requests } = scripted([{}, {}, "TOKEN_EXPIRED", {}], { token: async () => `token-${++minted}` });
  const terminal = baton.sandbox("a").terminal("t");
  await Promise.all([terminal.info(), terminal.info()]);
  await terminal.input("x");
  expect(requests.map(({ headers }) => headers.get("authorization")?.at(-1))).toEqual(["1", "1", "1", "2"]);
});

it("stops retrying when it is aborted", async () => {
  const { baton } = scripted(["NOT_READY"], { retryForMs: 3_600_000 });
  await expect(baton.listSandboxes({ signal: AbortSignal.timeout(20) })).rejects.toMatchObject({
    name: "TimeoutError",
  });
});

it("keeps an id inside its own path segment", async () => {
  const { baton, requests } = scripted([{}]);
  await baton.sandbox("a/b").terminal("../c?d 名").info();
  expect(new URL(requests[0]?.url ?? "").pathname).toBe("/v1/sandboxes/a%2Fb/runtime/terminals/..%2Fc%3Fd%20%E5%90%8D");
  expect(() => baton.sandbox("a").terminal("..")).toThrow("cannot be an id");
});

it("never quotes a credential", async () => {
  const { baton } = scripted(["cut"], { retryForMs: 0 });
  const error: unknown = await baton.listSandboxes().catch((error: unknown) => error);
  expect(error).toMatchObject({ code: "GATEWAY_UNREACHABLE" });
  expect(inspect([baton, error], { depth: 20 })).not.toContain("secret-key");
  expect(() => new Baton({ url: "http://gateway.test", apiKey: "secret\nkey" })).toThrow(
    /^The API key or token is missing/,
  );
});

it("stops waiting for a token when it is aborted", async () => {
  const aborting = new AbortController();
  const { baton } = scripted([{}], { token: () => new Promise(() => {}) });
  const listing = baton.listSandboxes({ signal: aborting.signal });
  aborting.abort(new Error("enough"));
  await expect(listing).rejects.toThrow("enough");
});

it("gives a code to the failure of a token's provider", async () => {
  const { baton } = scripted([{}], { token: () => Promise.reject(new TypeError("Failed to fetch")) });
  await expect(baton.listSandboxes()).rejects.toMatchObject({
    code: "UNAUTHORIZED",
    refused: true,
    message: "No token could be fetched: Failed to fetch",
  });
});

it("follows a feed through an outage that its token's provider shares", async () => {
  const tokens = ["first", undefined, "third"];
  const token = async (): Promise<string> => tokens.shift() ?? Promise.reject(new TypeError("Failed to fetch"));
  const replies = [
    new Response('id: 1\ndata: {"id":1}\n\n'),
    errorResponse({ code: "TOKEN_EXPIRED", message: "" }),
    new Response('id: 2\ndata: {"id":2}\n\n'),
  ];
  const { baton } = scripted([], { token, fetch: async () => replies.shift() as Response });
  const feed = baton.fleet.events.follow();
  expect([(await feed.next()).value, (await feed.next()).value]).toEqual([{ id: 1 }, { id: 2 }]);
  await feed.return(undefined);
});

it("says why none of a name's addresses answered", async () => {
  // As Node's own HTTP client fails for a name, such as localhost, that has an address of each family.
  const fetch = (): Promise<never> => Promise.reject(Object.assign(new AggregateError([]), { code: "ECONNREFUSED" }));
  await expect(scripted([], { fetch, retryForMs: 0 }).baton.listSandboxes()).rejects.toThrow("(ECONNREFUSED)");
});
