import * as fc from "fast-check";
import { beforeAll, describe, expect, it, vi } from "vitest";
import { bearerProtocol } from "../../src/protocol/bearer.ts";
import { ErrorBody } from "../../src/protocol/errors.ts";
import { JSON_BODY_MAX_BYTES, KIB } from "../../src/protocol/limits.ts";
import { BATON_PROTOCOL, TANGLE_PROTOCOL } from "../../src/protocol/terminal-socket.ts";
import { servedPaths } from "../../src/worker/route.ts";
import { allRoutes } from "../../src/worker/routes/all.ts";
import { damagedJson, SEED, shaped } from "../support/arbitrary.ts";
import { call, newSandbox, ok, outcome, type TestSandbox } from "./fleet/support.ts";

beforeAll(() => {
  // Every refusal is logged, and there are thousands.
  for (const level of ["log", "info", "warn"] as const) vi.spyOn(console, level).mockImplementation(() => {});
});

/** Paused and with no sidecar, so that nothing waits for one. */
async function stillSandbox(): Promise<TestSandbox> {
  const sandbox = await newSandbox();
  await ok(sandbox.call("PUT", "/paused", { json: { paused: true } }));
  return sandbox;
}

async function expectAnAnswer(answer: Promise<Response>): Promise<void> {
  const response = await answer;
  if (response.status < 400) await outcome(response);
  else expect(ErrorBody.parse(await response.json()).error.code).not.toBe("INTERNAL_ERROR");
}

const queryText = (query: unknown): string =>
  new URLSearchParams(Object.entries(query ?? {}).map(([name, value]) => [name, String(value)])).toString();

describe("whatever is sent, the answer is a success or an error from the table", () => {
  const routes = allRoutes.filter(({ body, query }) => body ?? query);
  it.each(routes.map((route) => [route.method, route.path, route] as const))("%s %s", async (method, _, route) => {
    const sandbox = await stillSandbox();
    const path = String(servedPaths(route)[0]?.path).replace(":sandboxId", sandbox.id).replace(/:\w+/g, "s");
    const hints = { sessionId: ["s"], environmentId: [sandbox.id], sandboxId: [sandbox.id] };
    const bodies = route.body ? damagedJson(shaped(route.body, hints)) : fc.constant(undefined);
    const queries = route.query ? shaped(route.query, hints).map(queryText) : fc.constant("");
    const property = fc.asyncProperty(bodies, queries, (body, query) =>
      expectAnAnswer(call(method, `${path}?${query}`, { token: sandbox.apiKey, body })),
    );
    await fc.assert(property, { seed: SEED, numRuns: 25 });
  });

  it("for any path, and a session's token opens no other session by it", async () => {
    const sandbox = await newSandbox();
    await ok(sandbox.call("POST", "/runtime/agents/sessions", { json: { sessionId: "theirs" } }));
    const { token } = await sandbox.mint({ sessionId: "mine" });
    const awkward = ["", ".", "..", "%2e%2E", "%2F", "..%2Ftheirs", "%", "%ff", "%00", "%20mine", "\\", ";", "*", "?"];
    const segment = fc.oneof(fc.constantFrom("mine", "theirs", "%74heirs", "runs"), fc.constantFrom(...awkward));
    const property = fc.asyncProperty(fc.array(segment, { maxLength: 4 }), async (segments) => {
      const response = await sandbox.call("GET", `/runtime/agents/sessions/${segments.join("/")}`, { token });
      if (response.ok) expect(await response.text()).not.toContain("theirs");
      else await expectAnAnswer(Promise.resolve(response));
    });
    await fc.assert(property, { seed: SEED, numRuns: 300 });
    expect(await (await sandbox.call("GET", "/runtime/agents/sessions/%74heirs")).text()).toContain("theirs");
  });
});

it("opens a socket only for exactly one good token beside a known marker, and never echoes the token", async () => {
  const sandbox = await stillSandbox();
  const { token } = await sandbox.mint({ sessionId: "s" });
  const good = bearerProtocol(token);
  const altered = fc
    .tuple(fc.nat(good.length - 1), fc.constantFrom("", "A", "=", "_", "."))
    .map(([at, other]) => good.slice(0, at) + other + good.slice(at + 1));
  const offer = fc.oneof(fc.constantFrom(good, TANGLE_PROTOCOL), altered, fc.stringMatching(/^[!-+\--~]{0,12}$/));
  let opened = 0;
  const property = fc.asyncProperty(fc.array(offer, { maxLength: 4, size: "max" }), async (offers) => {
    const headers = { upgrade: "websocket", "sec-websocket-protocol": offers.join(" , ") };
    const response = await sandbox.call("GET", "/runtime/terminals/s/ws", { token: undefined, headers });
    const bearers = offers.filter((each) => each.startsWith("bearer."));
    const entitled = bearers.join() === good && offers.includes(TANGLE_PROTOCOL);
    fc.pre(!offers.includes(BATON_PROTOCOL));
    expect(response.headers.get("sec-websocket-protocol")).toBe(entitled ? TANGLE_PROTOCOL : null);
    expect(await outcome(response)).toMatch(entitled ? /^101$/ : /^40[01] /);
    if (entitled) opened++;
  });
  await fc.assert(property, { seed: SEED, numRuns: 500 });
  expect(opened).toBeGreaterThan(0);
});

it("stops reading a body that never ends once it is past the limit", async () => {
  const sandbox = await stillSandbox();
  let sentBytes = 0;
  const body = new ReadableStream({
    pull(controller) {
      sentBytes += 64 * KIB;
      controller.enqueue(new Uint8Array(64 * KIB).fill(32));
    },
  });
  expect(await outcome(sandbox.call("POST", "/scoped-token", { body }))).toBe("413 PAYLOAD_TOO_LARGE");
  expect(sentBytes).toBeLessThan(2 * JSON_BODY_MAX_BYTES);
});
