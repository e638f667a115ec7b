import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { afterEach, describe, expect, it, onTestFinished, vi } from "vitest";
import { type ServerOptions, type WebSocket, WebSocketServer } from "ws";
import { BatonError } from "../../../src/protocol/errors.ts";
import { HEARTBEAT_MS, REDIAL_GRACE_MS } from "../../../src/protocol/limits.ts";
import { PING, PONG } from "../../../src/protocol/terminal-socket.ts";
import { Link } from "../../../src/sidecar/links/link.ts";
import { redialDelayMs, SANDBOX_REDIAL_MS } from "../../../src/sidecar/links/redial.ts";

async function setUp(options: ServerOptions = {}) {
  const server = new WebSocketServer({ host: "127.0.0.1", port: 0, ...options });
  await once(server, "listening");
  const events = new EventTarget();
  const causes: Error[] = [];
  const emit = (name: string): void => void events.dispatchEvent(new Event(name));
  const gateway = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const link = new Link({ gateway, bootId: "boot", token: () => "token" }, "/", 10, {
    opened: () => emit("opened"),
    text: () => emit("text"),
    binary: () => {},
    down: (cause) => {
      causes.push(cause);
      emit("down");
    },
  });
  onTestFinished(async () => {
    vi.useRealTimers();
    for (const socket of server.clients) socket.terminate();
    await link.close();
    server.close();
  });
  const next = (name: string): Promise<unknown> => once(events, name);
  const connect = async (): Promise<WebSocket> => {
    link.ensure();
    const [[socket]] = await Promise.all([once(server, "connection"), next("opened")]);
    return socket;
  };
  return { link, causes, next, connect };
}

afterEach(() => void vi.useRealTimers());
const fakeTimers = (): unknown =>
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "setInterval", "clearInterval"] });

describe("a link", () => {
  it("lives while its heartbeats are answered, and is replaced within two when they are not", async () => {
    const { causes, next, connect } = await setUp();
    fakeTimers();
    const socket = await connect();
    for (let beat = 0; beat < 5; beat++) {
      vi.advanceTimersByTime(HEARTBEAT_MS);
      expect(String((await once(socket, "message"))[0])).toBe(PING);
      socket.send(PONG);
      socket.send("after the answer");
      await next("text");
    }
    expect(causes).toEqual([]);
    vi.advanceTimersByTime(2 * HEARTBEAT_MS);
    expect(causes.map(({ message }) => message)).toEqual(["The gateway stopped answering."]);
    await Promise.all([once(socket, "close"), next("opened")]);
  });

  it.each([
    [JSON.stringify({ success: false, error: { code: "NOT_FOUND", message: "Deleted." } }), true],
    ["<h1>Not Found</h1>", false],
  ])("takes a 404 for a refusal only if it is the gateway's: %s", async (body, isRefusal) => {
    const { link, causes, next } = await setUp({ verifyClient: (_, answer) => answer(false, 404, body) });
    link.ensure();
    await next("down");
    expect(causes[0] instanceof BatonError).toBe(isRefusal);
  });
});

describe("redials", () => {
  it("of a fleet put no more than an eighth of it in any 100 ms", () => {
    const delays = Array.from({ length: 200 }, (_, index) => redialDelayMs(SANDBOX_REDIAL_MS, 0, index / 200));
    const busiest = Math.max(...delays.map((from) => delays.filter((at) => at >= from && at < from + 100).length));
    expect(busiest).toBeLessThanOrEqual(25);
  });

  it("stay well inside the gateway's grace after any outage", () => {
    expect(redialDelayMs(SANDBOX_REDIAL_MS, 5000, 0.999)).toBeLessThan(REDIAL_GRACE_MS / 2);
  });
});
