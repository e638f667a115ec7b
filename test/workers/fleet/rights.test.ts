import { env } from "cloudflare:workers";
import { beforeAll, describe, expect, it } from "vitest";
import { bearerProtocol } from "../../../src/protocol/bearer.ts";
import type { ConnectedSandbox } from "../../../src/protocol/sandboxes.ts";
import { TANGLE_PROTOCOL } from "../../../src/protocol/terminal-socket.ts";
import { type Route, servedPaths } from "../../../src/worker/route.ts";
import { allRoutes } from "../../../src/worker/routes/all.ts";
import { call, newSandbox, ok, outcome, type TestSandbox } from "./support.ts";

const MINTED = {
  runtime: { sessionId: "mine" },
  guarded: { sessionId: "mine", guard: true },
  terminal: { sessionId: "mine", access: "terminal" },
  watcher: { sessionId: "mine", access: "read-only" },
  reader: { scope: "read-only" },
  session: { scope: "session", sessionId: "chat", runtimeSessionId: "mine" },
  project: { scope: "project" },
} as const;
type Holder = keyof typeof MINTED | "connection";
const HOLDERS = [...Object.keys(MINTED), "connection"] as Holder[];

// Written from the protocol, by path, and not from the gateway's table. What is not here is for API keys alone.
const EXPECTED: [RegExp, string][] = [
  [/^GET \/v1\/sandboxes\/:sandboxId\/events$/, "reader session project"],
  [/approvals/, ""],
  [/^GET {R}\/(capabilities|health)$/, "connection runtime guarded terminal watcher reader"],
  [/^ALL {R}\/(agents|terminals)\/\*$/, "connection runtime guarded terminal watcher reader"],
  [/^GET .*\/ws$/, "connection runtime guarded terminal watcher"],
  [/^GET ({R}\/terminals|.*\/interactive)/, "connection runtime guarded terminal watcher reader"],
  [/^POST .*\/(control|control\/release|control\/validate|send)$/, "connection runtime guarded terminal"],
  [/^POST .*\/(prompt|terminals\/commands)$/, "connection runtime guarded"],
  [/^(POST .*\/interactive|DELETE .*\/lifecycle|DELETE {R}\/agents\/sessions\/:sessionId)$/, "connection"],
  [/^\w+ {R}\/terminals/, "connection runtime terminal"],
  [/^GET {R}\/(agents|messages)/, "connection runtime guarded watcher reader"],
  [/^(GET {R}\/(files|process|metrics)|POST {R}\/files\/read$)/, "connection runtime guarded reader"],
  [/^\w+ {R}\/(agents|files|process)/, "connection runtime"],
];

const nameOf = ({ method, path }: Route): string => `${method} ${path}`;
const expectedHolders = (route: Route): string[] =>
  EXPECTED.find(([pattern]) => pattern.test(nameOf(route)))?.[1].split(" ") ?? [];

const routes = allRoutes.filter(({ right }) => right !== "open");
let sandbox: TestSandbox;
let other: TestSandbox;
const tokens = {} as Record<Holder, string>;

beforeAll(async () => {
  sandbox = await newSandbox();
  other = await newSandbox({}, { id: sandbox.address.accountId, apiKey: sandbox.apiKey });
  for (const [holder, request] of Object.entries(MINTED))
    tokens[holder as Holder] = (await sandbox.mint(request)).token;
  tokens.connection = (await ok<ConnectedSandbox>(sandbox.call("GET", ""))).connection.authToken;
});

/** Tries every route under each of its bases. Gives the name of each with its outcome. */
function tryAll(chosen: Route[], token: string, sandboxId: string, sessionId: string): Promise<[string, string][]> {
  const tries = chosen.flatMap((route) =>
    servedPaths(route).map(async (served): Promise<[string, string]> => {
      const ids: Record<string, string> = { ":sandboxId": sandboxId, ":sessionId": sessionId };
      const path = served.path.replace(/:\w+|\*/g, (name) => ids[name] ?? "x");
      const method = route.method === "ALL" ? "PUT" : route.method;
      const json = method === "GET" ? undefined : { sessionId };
      const headers: Record<string, string> = route.socket === "only" ? { upgrade: "websocket" } : {};
      return [nameOf(route), await outcome(call(method, `${path}?sessionId=${sessionId}`, { token, json, headers }))];
    }),
  );
  return Promise.all(tries);
}

const admitted = (outcomes: [string, string][]): string[] => [
  ...new Set(outcomes.filter(([, result]) => !/^40[13]/.test(result)).map(([name]) => name)),
];

describe.each(HOLDERS)("a %s token", (holder) => {
  it("is let into its row of the table and nothing else", async () => {
    const outcomes = await tryAll(routes, tokens[holder], sandbox.id, "mine");
    expect(admitted(outcomes)).toEqual(routes.filter((route) => expectedHolders(route).includes(holder)).map(nameOf));
    expect(outcomes.filter(([, result]) => result.startsWith("500"))).toEqual([]);
  });

  it("opens nothing in another sandbox of its account", async () => {
    expect(admitted(await tryAll(routes, tokens[holder], other.id, "mine"))).toEqual([]);
  });
});

describe("a session's token", () => {
  it.each(["runtime", "guarded", "terminal", "watcher", "session"] as const)(
    "(%s) opens no other session",
    async (holder) => {
      const naming = routes.filter(
        ({ path, query }) =>
          path.includes(":sessionId") ||
          query?.safeParse({ sessionId: "" }).error?.issues.some(({ path }) => path[0] === "sessionId"),
      );
      expect(naming.length).toBeGreaterThan(10);
      // A query that needs more than the session is refused for its shape first.
      const outcomes = await tryAll(naming, tokens[holder], sandbox.id, "theirs");
      expect(
        admitted(outcomes.filter(([name, result]) => name.includes(":sessionId") || !result.startsWith("400"))),
      ).toEqual([]);
    },
  );

  it("sees only its own session's events", async () => {
    await sandbox.report("mine", {}, ["test.mine"], Number.MAX_SAFE_INTEGER);
    await sandbox.report("theirs", {}, ["test.theirs"], Number.MAX_SAFE_INTEGER);
    const { events } = await ok<{ events: { type: string }[] }>(
      sandbox.call("GET", "/events?limit=1000", { token: tokens.session }),
    );
    expect(events.map(({ type }) => type).filter((type) => type.startsWith("test."))).toEqual(["test.mine"]);
  });
});

describe("the rest", () => {
  it("takes only a session's token as the terminal's subprotocol", async () => {
    const attach = (token: string): Promise<string> => {
      const headers = {
        upgrade: "websocket",
        "sec-websocket-protocol": `${bearerProtocol(token)}, ${TANGLE_PROTOCOL}`,
      };
      return outcome(call("GET", `/v1/sidecar-proxy/${sandbox.id}/terminals/mine/ws`, { headers }));
    };
    expect(await attach(tokens.runtime)).toBe("101");
    for (const token of [sandbox.apiKey, tokens.connection, tokens.reader])
      expect(await attach(token)).toBe("403 FORBIDDEN");
  });

  it("keeps accounts to the root key, and the root key out of their sandboxes", async () => {
    expect(await outcome(call("GET", "/v1/accounts", { token: sandbox.apiKey }))).toBe("403 FORBIDDEN");
    expect(await outcome(sandbox.call("GET", "", { token: env.BATON_ROOT_KEY }))).toBe("404 NOT_FOUND");
  });

  it("refuses a revoked token on every route that it had", async () => {
    const fresh = await newSandbox();
    const minted = await Promise.all([MINTED.runtime, MINTED.reader].map((request) => fresh.mint(request)));
    expect(await ok(fresh.call("POST", "/revocations", { json: { all: true } }))).toMatchObject({ complete: true });
    for (const { token } of minted) {
      const outcomes = await tryAll(routes, token, fresh.id, "mine");
      // A request with a wrong shape, or for no route, never gets as far as the object that knows of revocations.
      expect(outcomes.filter(([, result]) => !/^(400|401 TOKEN_REVOKED|403|501)/.test(result))).toEqual([]);
      expect(outcomes.filter(([, result]) => result === "401 TOKEN_REVOKED").length).toBeGreaterThan(10);
    }
  });
});
