import { runDurableObjectAlarm } from "cloudflare:test";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import type { RotatedToken } from "../../../src/protocol/credentials.ts";
import {
  BOOT_ID_HEADER,
  LINK_VERSION_HEADER,
  SANDBOX_LINK_PATH,
  sessionLinkPath,
} from "../../../src/protocol/sandbox-link.ts";
import type { SandboxInfo } from "../../../src/protocol/sandboxes.ts";
import { call, messageOf, newSandbox, ok, outcome, Peer, type TestSandbox } from "./support.ts";

const info = (sandbox: TestSandbox): Promise<SandboxInfo> => ok(sandbox.call("GET", ""));

async function hangUp(sandbox: TestSandbox, link: Peer): Promise<void> {
  const closes = async (): Promise<number> => (await sandbox.events("type=link.closed")).length;
  const before = await closes();
  link.socket.close(1000);
  await expect.poll(closes).toBe(before + 1);
}

describe("presence", () => {
  it("goes from pending to running, and to stopped only after the time that a redial takes", async () => {
    const sandbox = await newSandbox();
    expect(await info(sandbox)).toMatchObject({ status: "pending", filesystemIncarnationReadiness: "transitioning" });
    const link = await sandbox.link();
    await sandbox.evict();
    expect(await info(sandbox)).toMatchObject({ status: "running", filesystemIncarnationReadiness: "ready" });
    await hangUp(sandbox, link);
    expect(await outcome(sandbox.call("GET", "/runtime/health"))).toBe("503 NOT_READY");
    await expect.poll(() => info(sandbox)).toMatchObject({ status: "stopped" });
    const [closed, stopped] = (await sandbox.events()).slice(-2).map(({ at }) => Date.parse(at)) as [number, number];
    expect(stopped - closed).toBeGreaterThan(9900);
  });

  it("keeps a quiet link that answers a probe, and drops one that does not", async () => {
    const sandbox = await newSandbox();
    const link = await sandbox.link();
    onTestFinished(() => void vi.useRealTimers());
    const checkLater = (): Promise<boolean> => {
      vi.setSystemTime(Date.now() + 120_000);
      return runDurableObjectAlarm(sandbox.stub as unknown as DurableObjectStub);
    };
    await checkLater();
    await link.next("probe");
    expect(await sandbox.events("type=link.closed")).toEqual([]);
    link.replies.clear();
    await checkLater();
    await link.closed;
    expect(await sandbox.events("type=link.closed")).toMatchObject([{ data: { reason: "silent" } }]);
  });

  it("offers the backends of running sandboxes", async () => {
    const sandbox = await newSandbox();
    const backends = [{ type: "codex", name: "Codex", description: "", capabilities: { interactions: [] } }];
    (await sandbox.link()).send({ type: "backends", backends });
    await expect.poll(() => ok(call("GET", "/v1/backends", { token: sandbox.apiKey }))).toMatchObject({ backends });
  });

  it("passes on a request to dial that was made while the sidecar was away", async () => {
    const sandbox = await newSandbox();
    await sandbox.stub.requestLink("a/b");
    await sandbox.evict();
    expect(await (await sandbox.link()).next("dial")).toMatchObject({ sessionId: "a/b" });
  });

  it.each([
    ["text that is not JSON", "{"],
    ["an unknown message", '{"type":"other"}'],
    ["a huge message", JSON.stringify({ type: "alive", padding: "x".repeat(100_000) })],
    ["a broken tunnel frame", new Uint8Array([255])],
  ])("closes a link that sends %s, and takes the next", async (_, message) => {
    const sandbox = await newSandbox();
    const link = await sandbox.link();
    link.socket.send(message);
    expect(await link.closed).toBe(1002);
    await sandbox.link();
  });

  it.each([
    ["0", "sidecar"],
    ["2", "gateway"],
  ])("answers link version %s by asking for a newer %s", async (version, part) => {
    const { sidecarToken: token } = await newSandbox();
    const headers = { upgrade: "websocket", [LINK_VERSION_HEADER]: version, [BOOT_ID_HEADER]: "boot" };
    expect(await outcome(call("GET", SANDBOX_LINK_PATH, { token, headers }))).toBe("426 UPGRADE_REQUIRED");
    expect(await messageOf(call("GET", SANDBOX_LINK_PATH, { token, headers }))).toContain(`Upgrade the ${part}`);
  });
});

describe("two sidecars on one token", () => {
  it("refuses the newcomer while the present one answers, and while it redials", async () => {
    const sandbox = await newSandbox();
    const link = await sandbox.link("first");
    await sandbox.evict();
    expect(await outcome(sandbox.dial("second"))).toBe("409 CONFLICT");
    await hangUp(sandbox, link);
    expect(await outcome(sandbox.dial("second"))).toBe("409 CONFLICT");
    await sandbox.link("first");
  });

  it("lets the newcomer in when the present one is silent, and never the old one again", async () => {
    const sandbox = await newSandbox();
    const link = await sandbox.link("first");
    link.replies.clear();
    await sandbox.link("second");
    await link.closed;
    expect(await outcome(sandbox.dial("first"))).toBe("410 EXPIRED");
    expect(await sandbox.stub.register("s")).toMatchObject({ value: { bootId: "second" } });
  });

  it("links a session only to the present boot, with the sandbox's token", async () => {
    const [sandbox, other] = [await newSandbox(), await newSandbox()];
    const path = sessionLinkPath("a/b");
    expect(await outcome(sandbox.dial("first", undefined, path))).toBe("409 CONFLICT");
    await sandbox.link("first");
    const wrongToken = sandbox.sidecarToken.slice(0, -40) + other.sidecarToken.slice(-40);
    expect(await outcome(sandbox.dial("first", wrongToken, path))).toBe("401 UNAUTHORIZED");
    expect(await outcome(sandbox.dial("second", undefined, path))).toBe("409 CONFLICT");
    expect(await outcome(sandbox.dial("first", undefined, path))).toBe("101");
  });
});

describe("the sidecar's token", () => {
  it("is handed over on the live link, and the old one then ends", async () => {
    const sandbox = await newSandbox();
    const link = await sandbox.link();
    link.replies.set("token", { type: "token-saved" });
    const { sidecarToken, complete } = await ok<RotatedToken>(sandbox.call("POST", "/sidecar-token"));
    expect(complete).toBe(true);
    expect(await link.next("token")).toMatchObject({ token: sidecarToken });
    expect(await outcome(sandbox.dial())).toBe("401 UNAUTHORIZED");
    expect(await sandbox.events("type=link.closed")).toEqual([]);
    await sandbox.link(undefined, sidecarToken);
  });

  it("waits for a sidecar that is away", async () => {
    const sandbox = await newSandbox();
    const rotated = await ok<RotatedToken>(sandbox.call("POST", "/sidecar-token"));
    expect(rotated.complete).toBe(false);
    expect(await ok(sandbox.call("POST", "/sidecar-token"))).toEqual(rotated);
    await sandbox.evict();
    expect(await (await sandbox.link()).next("token")).toMatchObject({ token: rotated.sidecarToken });
  });

  it("is cut at once, with every link that it opened", async () => {
    const sandbox = await newSandbox();
    const link = await sandbox.link();
    const sessionLink = await Peer.of(sandbox.dial(undefined, undefined, sessionLinkPath("s")));
    const cut = await ok<RotatedToken>(sandbox.call("POST", "/sidecar-token", { json: { cut: true } }));
    expect(cut.complete).toBe(true);
    await Promise.all([link.closed, sessionLink.closed]);
    expect(await outcome(sandbox.dial())).toBe("401 UNAUTHORIZED");
    expect(await outcome(sandbox.dial(undefined, undefined, sessionLinkPath("s")))).toBe("401 UNAUTHORIZED");
    await sandbox.link("another", cut.sidecarToken);
  });
});

describe("draining", () => {
  it("refuses launches until the sidecar has restarted, and is repeated after a redial", async () => {
    const sandbox = await newSandbox();
    await hangUp(sandbox, await sandbox.link("old"));
    expect(await ok(sandbox.call("POST", "/drain"))).toMatchObject({ draining: true });
    const link = await sandbox.link("old");
    await link.next("drain");
    expect(await sandbox.stub.admitLaunch("s")).toMatchObject({
      error: { message: expect.stringContaining("draining") },
    });
    await hangUp(sandbox, link);
    await sandbox.link("new");
    expect(await sandbox.stub.admitLaunch("s")).toMatchObject({ ok: true });
  });
});
