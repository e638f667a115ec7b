import * as fc from "fast-check";
import { afterEach, beforeEach, describe, expect, it, type MockInstance, vi } from "vitest";
import { Sandbox } from "../../src/durable/sandbox/sandbox.ts";
import { Session } from "../../src/durable/session/session.ts";
import { Status } from "../../src/protocol/interactive.ts";
import { SandboxUp } from "../../src/protocol/sandbox-link.ts";
import { SessionUp } from "../../src/protocol/session-link.ts";
import { encodeOutput } from "../../src/protocol/session-link-frames.ts";
import { BATON_PROTOCOL, ClientFrame, TANGLE_PROTOCOL } from "../../src/protocol/terminal-frames.ts";
import { encodeFrame } from "../../src/protocol/tunnel-frames.ts";
import { damagedBytes, damagedJson, SEED, shaped } from "../support/arbitrary.ts";
import { runBody } from "../support/run-wire.ts";
import { call, newAccount, newSandbox, ok, outcome } from "./fleet/support.ts";
import { Rig } from "./session/rig.ts";

type Message = string | Uint8Array;

const sequences = (texts: fc.Arbitrary<unknown>, bytes: fc.Arbitrary<Uint8Array>): fc.Arbitrary<Message[]> =>
  fc.array(fc.oneof({ weight: 4, arbitrary: damagedJson(texts) }, damagedBytes(bytes)), { maxLength: 12, size: "max" });

let handlers: MockInstance[];
beforeEach(() => {
  handlers = [Session, Sandbox].map(({ prototype }) => vi.spyOn(prototype, "webSocketMessage"));
});
afterEach(() => {
  vi.restoreAllMocks();
});

/** An exception in a handler is a message that nobody had thought of, and may leave the object half changed. */
function expectNoHandlerThrew(): void {
  const results = handlers.flatMap(({ mock }) => [...mock.results, ...mock.settledResults]);
  expect(results.length).toBeGreaterThan(0);
  expect(results.filter(({ type }) => type === "throw" || type === "rejected")).toEqual([]);
  for (const handler of handlers) handler.mockClear();
}

/** Sends the messages, then one that must cost the socket. Its close shows that all were handled. */
async function sendAll(socket: WebSocket, messages: Message[]): Promise<void> {
  const closed = new Promise((resolve) => socket.addEventListener("close", resolve));
  for (const message of [...messages, "{"]) socket.send(message);
  await closed;
}

describe.each([TANGLE_PROTOCOL, BATON_PROTOCOL])("any frames on a %s socket", (protocol) => {
  it.each(["read-only", undefined] as const)("with access %s leave the holder's work alone", async (access) => {
    const rig = await Rig.started();
    const { session, sidecar } = rig;
    const token = await rig.token({ access });
    // Without the claim, and without asking for it, a token that may write has no more effect than one that may not.
    const asksForClaim = (frame: unknown): boolean => !access && /"take"/.test(JSON.stringify(frame));
    const hints = {
      incarnationId: [session.ref.incarnationId],
      generation: [1],
      refDigest: [session.control.refDigest],
    };
    const frames = shaped(ClientFrame, hints).filter((frame) => !asksForClaim(frame));
    const watcher = await rig.socket(protocol, await rig.token({ access: "read-only" }));
    await watcher.init();
    const property = fc.asyncProperty(fc.boolean(), sequences(frames, fc.uint8Array()), async (watch, messages) => {
      const socket = await rig.socket(protocol, token);
      if (watch) socket.send({ type: "init", cols: 80, rows: 24, observe: true });
      const done = new Promise((resolve) =>
        socket.socket.addEventListener("message", ({ data }) => /"PAYLOAD_TOO_LARGE"/.test(data) && resolve(true)),
      );
      for (const message of [...messages, " ".repeat(2 ** 20 + 1)]) socket.socket.send(message);
      await Promise.race([socket.closed, done]);
      socket.socket.close();
      expectNoHandlerThrew();
    });
    await fc.assert(property, { seed: SEED, numRuns: 60 });

    sidecar.print("still here");
    await watcher.shows("still here");
    expect([sidecar.typed, sidecar.last("resize"), sidecar.actions.length]).toEqual(["", undefined, 1]);
    expect(await session.prompt(session.promptRequest("go on"))).toMatchObject({ status: "accepted" });
  });
});

describe("any messages from a sidecar", () => {
  const small = fc.nat(6);
  const bytes = fc.uint8Array({ maxLength: 20 });

  it.each(["terminal", "run"])("to a session with a %s leave it answering by its schemas", async (kind) => {
    const outputs = fc.oneof(
      fc.record({ kind: fc.constant("output" as const), offset: fc.oneof(small, fc.maxSafeNat()), bytes }),
      fc.record({
        kind: fc.constant("catch-up" as const),
        ...{ id: small, offset: small, repaintBytes: small, cols: small, rows: small, bytes },
      }),
    );
    // It stands for the real id, which differs in each try.
    const OWN = "00000000-0000-4000-8000-000000000000";
    const texts = shaped(SessionUp, { incarnationId: [OWN], attempt: [1, 2], batch: [1, 2], id: ["q"] });
    const property = fc.asyncProperty(sequences(texts, outputs.map(encodeOutput)), async (messages) => {
      const rig = await Rig.create();
      const { session, sidecar, sandbox } = rig;
      const json = runBody(session.sessionId, "work", "acp", { executionId: "run", detach: true });
      if (kind === "run") await outcome(sandbox.call("POST", "/runtime/agents/run/stream", { json }));
      else await session.start();
      // It checks every frame that it gets against the schema.
      const watcher = kind === "terminal" ? await rig.attach({ observe: true }, BATON_PROTOCOL) : undefined;
      const own = sidecar.actions[0]?.incarnationId as string;
      // One at a time, since a bad one costs the link and would hide those after it.
      for (const message of messages) {
        await sendAll(await sidecar.dial(), [typeof message === "string" ? message.replaceAll(OWN, own) : message]);
      }
      expectNoHandlerThrew();
      if (kind === "run") await ok(rig.call("GET", "/agents/run/run"));
      else Status.parse(await session.status());
      await ok(sandbox.call("GET", "/events"));
      watcher?.socket.close();
    });
    await fc.assert(property, { seed: SEED, numRuns: 40 });
  });

  it("to its sandbox cost it no more than its link, and its neighbour nothing", async () => {
    const account = await newAccount();
    const [rogue, neighbour] = [await newSandbox({}, account), await newSandbox({}, account)];
    const good = await neighbour.link();
    const place = { epoch: small, stream: small };
    const frames = fc.oneof(
      fc.record({ kind: fc.constant("head" as const), ...place, text: fc.json(), bytes, end: fc.boolean() }),
      fc.record({ kind: fc.constant("data" as const), ...place, bytes, end: fc.boolean() }),
      fc.record({ kind: fc.constant("credit" as const), ...place, credit: fc.nat() }),
      fc.record({ kind: fc.constant("reset" as const), ...place }),
    );
    const property = fc.asyncProperty(sequences(shaped(SandboxUp), frames.map(encodeFrame)), async (messages) => {
      await sendAll((await rogue.link()).socket, messages);
      expectNoHandlerThrew();
      for (const path of ["/v1/sandboxes", "/v1/backends"]) await ok(call("GET", path, { token: account.apiKey }));
    });
    await fc.assert(property, { seed: SEED, numRuns: 100 });
    expect(good.socket.readyState).toBe(WebSocket.OPEN);
    expect(await ok(neighbour.call("GET", ""))).toMatchObject({ status: "running", draining: false });
  });
});
