import { randomUUID } from "node:crypto";
import { on, once } from "node:events";
import type { AddressInfo } from "node:net";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { type WebSocket, WebSocketServer } from "ws";
import { HEARTBEAT_MS, MINUTE_MS, REDIAL_GRACE_MS } from "../../../src/protocol/limits.ts";
import type { SessionDown, SessionUp } from "../../../src/protocol/session-link.ts";
import { ChildLauncher } from "../../../src/sidecar/children/launcher.ts";
import { Harnesses } from "../../../src/sidecar/harness/index.ts";
import { Redactor } from "../../../src/sidecar/redact/redactor.ts";
import { Agents } from "../../../src/sidecar/runs/agents.ts";
import { Secrets } from "../../../src/sidecar/secrets.ts";
import { Registry, Sessions } from "../../../src/sidecar/session/sessions.ts";
import { tempDir } from "../../support/temp-dir.ts";

type Sidecar = {
  registry: Registry;
  dial(sessionId: string): Promise<WebSocket>;
  /** Runs a command to its end, and stores its outcome as a Session object would. */
  run(sessionId: string): Promise<WebSocket>;
};

/** Real sessions, links and PTYs on a stopped clock. No heartbeat is sent, so time can pass with no answer to one. */
async function setUp(): Promise<Sidecar> {
  const dir = await tempDir();
  const server = new WebSocketServer({ host: "127.0.0.1", port: 0 });
  await once(server, "listening");
  const log = (): void => {};
  const launcher = await ChildLauncher.open({ workspace: dir.path, stateDir: dir.path, hiddenDirs: [] }, false, log);
  const harnesses = await Harnesses.load({ stateDir: dir.path, version: "0", launcher });
  const host = { launcher, harnesses, log, secrets: new Secrets() };
  const gateway = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const dialler = { gateway, bootId: "boot", token: () => "token" };
  const registry = new Registry();
  const agents = new Agents({ ...host, redactor: new Redactor(() => host.secrets.values) });
  const sessions = new Sessions(registry, { ...host, dialler, agents, record: () => undefined }, () => {});
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance"] });
  onTestFinished(async () => {
    vi.useRealTimers();
    await sessions.hangUp();
    await launcher.close();
    server.close();
    await dir[Symbol.asyncDispose]();
  });

  async function dial(sessionId: string): Promise<WebSocket> {
    sessions.dial(sessionId);
    const [socket] = await once(server, "connection");
    await once(socket, "message");
    return socket;
  }

  async function run(sessionId: string): Promise<WebSocket> {
    const socket = await dial(sessionId);
    const send = (message: SessionDown): void => socket.send(JSON.stringify(message));
    const limits = { inputQueueBytes: 4096, killGraceMs: 0, idleTimeoutMs: 0, lifetimeMs: 0 };
    const terms = { incarnationId: randomUUID(), generation: 0, cols: 80, rows: 24, env: {}, secretNames: [], limits };
    const launch = { kind: "plain", command: "echo last words" } as const;
    send({ type: "attempt", attempt: 1, action: { kind: "start", launch, ...terms } });
    for await (const [data] of on(socket, "message")) if ((JSON.parse(data) as SessionUp).type === "exit") break;
    send({ type: "settled", attempt: 1 });
    // The answer to a ping shows that what came before it was read.
    socket.ping();
    await once(socket, "pong");
    return socket;
  }

  return { registry, dial, run };
}

describe("a session on the sidecar", () => {
  it("hangs up after two heartbeats with nothing to do", async () => {
    const { registry, dial } = await setUp();
    const closed = once(await dial("idle"), "close");
    vi.advanceTimersByTime(2 * HEARTBEAT_MS - 1);
    expect(registry.get("idle")?.isLinked).toBe(true);
    vi.advanceTimersByTime(1);
    expect([(await closed)[0], registry.size]).toEqual([1000, 0]);
  });

  it("keeps an exited terminal readable for five minutes, and then hangs up", async () => {
    const { registry, run } = await setUp();
    const closed = once(await run("exited"), "close");
    vi.advanceTimersByTime(5 * MINUTE_MS - 1);
    expect(registry.terminal("exited")?.screen.view().lines[0]).toBe("last words");
    vi.advanceTimersByTime(1);
    expect([(await closed)[0], registry.size]).toEqual([1000, 0]);
  });

  it("gives up the oldest screens beyond 64, but none before a viewer could have asked for it", async () => {
    const { registry, run } = await setUp();
    const ids = Array.from({ length: 66 }, (_, number) => `exited-${number}`);
    for (const id of ids) await run(id);
    const kept = (): string[] => ids.filter((id) => registry.terminal(id));
    vi.advanceTimersByTime(REDIAL_GRACE_MS - 1);
    expect(kept()).toEqual(ids);
    vi.advanceTimersByTime(10);
    expect(kept()).toEqual(ids.slice(2));
    expect(registry.get("exited-0")?.slot.incarnationId).toBeDefined();
  });
});
