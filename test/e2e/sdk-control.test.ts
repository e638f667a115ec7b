import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { inspect } from "node:util";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import {
  Baton,
  describeStatus,
  openShare,
  type Session,
  type Terminal,
  type TokenProvider,
} from "../../src/client/index.ts";
import { readToken, signToken, type TokenCaller } from "../../src/protocol/tokens.ts";
import { type Stack, startRelay, startStack } from "../support/stack.ts";
import { sandboxOf, Viewer, view } from "../support/viewer.ts";

let stack: Stack;
beforeAll(async () => {
  stack = await startStack();
});
afterAll(() => stack[Symbol.asyncDispose]());

const shell = (): Promise<Session> => sandboxOf(stack).start({ harness: "cli-base" });
const anotherProcess = (): Baton => new Baton({ url: stack.gateway.url, apiKey: stack.gateway.apiKey });
const holderOf = async ({ terminal }: Session): Promise<string | undefined> => (await terminal.info()).holder?.holderId;
const fileOf = (name: string): string => readFileSync(join(stack.sidecar.workspace, name), "utf8");

/** Runs a command and waits for it, so that all that was typed before it has run too. */
const settled = (session: Session): Promise<unknown> => session.send({ text: "echo $((6 * 7))", until: "^42" });

const withToken = (sessionId: string, token: string | TokenProvider): Terminal =>
  new Baton({ url: stack.gateway.url, token }).sandbox(stack.sidecar.sandboxId).terminal(sessionId);

/** A real token of the gateway's, whose life is already over. */
async function expiredToken(sessionId: string): Promise<string> {
  const caller = readToken((await sandboxOf(stack).mintToken({ sessionId })).token) as TokenCaller;
  const secrets = JSON.parse(readFileSync(join(stack.gateway.stateDir, "secrets.json"), "utf8"));
  return signToken(secrets, { ...caller, token: { ...caller.token, expiresAtMs: Date.now() - 60_000 } });
}

describe("a session's handle", () => {
  it("prompts once when the answer is lost on its way back", async () => {
    let answersToLose = 2;
    const lossy: typeof fetch = async (url, init) => {
      const response = await fetch(url, init);
      if (String(url).endsWith("/prompt") && answersToLose-- > 0) throw new TypeError("fetch failed");
      return response;
    };
    const baton = new Baton({ url: stack.gateway.url, apiKey: stack.gateway.apiKey, fetch: lossy });
    await using session = await baton.sandbox(stack.sidecar.sandboxId).start({ harness: "cli-base" });
    expect((await session.prompt("echo x >> lossy")).status).toBe("replayed");
    await settled(session);
    expect(fileOf("lossy")).toBe("x\n");
  });

  it("repeats nothing when a program starts over with its own operation ids", async () => {
    const program = async (): Promise<Session> => {
      const session = await sandboxOf(stack).start({ harness: "cli-base", operationId: "job-1" });
      await session.claim("worker", { operationId: "job-1-claim" });
      await session.prompt("echo x >> again", { operationId: "job-1-step" });
      return session;
    };
    await using first = await program();
    const second = await program();
    expect(second.save()).toEqual(first.save());
    await settled(second);
    expect(fileOf("again")).toBe("x\n");
    await expect(second.prompt("ls", { operationId: "job-1-step" })).rejects.toMatchObject({
      code: "IDEMPOTENCY_KEY_REUSED",
      refused: true,
    });
  });

  it("does not take control back by repeating a claim from before a crash", async () => {
    await using session = await shell();
    const fresh = (): Promise<Session> => sandboxOf(stack).session(session.id);
    const mine = await (await fresh()).claim("worker", { operationId: "mine" });
    await (await fresh()).claim("person");
    const repeated = await (await fresh()).claim("worker", { operationId: "mine" });
    expect(repeated.control).toEqual(mine.control);
    expect(await repeated.isValid()).toBe(false);
    expect(await holderOf(session)).toBe("person");
  });

  it("is rebuilt from JSON, and never retakes control unasked", async () => {
    await using session = await shell();
    const saved = JSON.stringify(session.save());
    const restored = anotherProcess().restore(JSON.parse(saved));
    expect((await restored.prompt("true")).status).toBe("accepted");
    await session.claim("person");
    await expect(restored.prompt("true")).rejects.toMatchObject({ code: "STALE_STATE" });
    await expect(restored.stop()).rejects.toMatchObject({ code: "STALE_STATE" });
    using connection = await restored.attach();
    await connection.until(({ state }) => state === "displaced");
    expect(await holderOf(session)).toBe("person");
    expect(saved + inspect(connection, { depth: 20 }) + inspect(restored, { depth: 20 })).not.toContain(
      stack.gateway.apiKey,
    );
  });
});

describe("control on a live socket", () => {
  it("leaves the size alone for a holder that has none of its own", async () => {
    await using session = await sandboxOf(stack).start({ harness: "cli-base", cols: 120, rows: 40 });
    using connection = await session.attach();
    expect(connection.state).toBe("live");
    expect((await session.send({ text: "stty size", until: "^\\d+ \\d+" })).output).toContain("40 120");
  });

  it("passes back and forth, with the size, and only the holder types", async () => {
    await using session = await shell();
    using desk = await view(session.terminal, { take: true, holderId: "desk", cols: 170, rows: 50 });
    using phone = await view(session.terminal, { holderId: "phone", cols: 40, rows: 20 });
    await expect
      .poll(() => phone.connection.status)
      .toMatchObject({ state: "observing", presence: { holder: { holderId: "desk" }, viewerCount: 2 } });
    desk.connection.write("stty size\r");
    await expect.poll(phone.text).toContain("50 170");
    expect(phone.xterm.cols).toBe(170);
    await expect(phone.connection.take({ ifFree: true })).rejects.toMatchObject({ code: "STALE_STATE" });

    await phone.connection.take();
    await desk.reaches("displaced");
    expect(desk.connection.write("echo stale\r")).toBe(false);
    phone.connection.write("stty size\r");
    await expect.poll(desk.text).toContain("20 40");
    expect([desk.xterm.cols, phone.xterm.cols]).toEqual([40, 40]);

    phone.connection.release();
    await desk.reaches("observing");
    await desk.connection.take({ ifFree: true });
    desk.connection.write("echo back $((1 + 1))\r");
    await expect.poll(phone.text).toContain("back 2");
    expect(phone.text()).not.toContain("stale");
    expect([...desk.refusals, ...phone.refusals]).toEqual([]);
  });

  it("outlasts its lease while awake, and is lost to sleep with what was typed meanwhile", async () => {
    await using session = await shell();
    await using relay = await startRelay(stack.gateway);
    using holder = await view(sandboxOf(stack, relay).terminal(session.id), { take: true, leaseSeconds: 3 });
    const firstExpiryMs = Date.parse(holder.connection.control?.expiresAt ?? "");
    await sleep(firstExpiryMs - Date.now() + 500);
    expect(await holderOf(session)).toBe("terminal");

    relay.refuse();
    await holder.reaches("connecting");
    holder.connection.write("echo asleep\r");
    await expect.poll(() => holderOf(session)).toBeUndefined();
    relay.heal();
    await holder.reaches("observing");
    expect(holder.lost).toEqual([{ reason: "no-control", data: ["echo asleep\r"], maybeTyped: false }]);
    expect(await holderOf(session)).toBeUndefined();

    await holder.connection.take();
    holder.connection.write("echo awake $((1 + 1))\r");
    await expect.poll(holder.text).toContain("awake 2");
    expect(holder.text()).not.toContain("asleep");
  });

  it("is not left behind by an attach that is aborted, at whatever point", async () => {
    await using session = await shell();
    await session.release();
    await using relay = await startRelay(stack.gateway);
    for (const delayMs of [0, 1, 2, 3, 5, 8, 13, 21, 50, 200]) {
      const signal = AbortSignal.timeout(delayMs);
      const connection = sandboxOf(stack, relay).terminal(session.id).connect({ take: true, signal });
      expect((await connection.ended()).state).toBe("closed");
      await expect.poll(() => relay.open).toBe(0);
      await expect
        .poll(() => session.terminal.info(), { timeout: 10_000 })
        .toSatisfy((info) => !info.holder && info.viewers === 0);
    }
    expect((await session.terminal.info()).generation).toBeGreaterThan(1);
  });
});

describe("a refused attach", () => {
  it("with an expired token fetches another", async () => {
    const tokens = [
      await expiredToken("renewing"),
      (await sandboxOf(stack).mintToken({ sessionId: "renewing" })).token,
    ];
    using viewer = await view(withToken("renewing", () => tokens.shift() as string));
    expect([viewer.connection.state, tokens]).toEqual(["live", []]);
    await expect(withToken("renewing", await expiredToken("renewing")).attach()).rejects.toMatchObject({
      code: "TOKEN_EXPIRED",
    });
  });

  it("to an ended session stops", async () => {
    const session = await shell();
    await session.stop();
    using viewer = new Viewer(session.terminal, { observe: true });
    expect(await viewer.connection.ended()).toMatchObject({ state: "exited", error: { code: "EXPIRED" } });
  });

  it("with the sidecar offline waits", async () => {
    await using link = await startRelay(stack.gateway);
    const sidecar = await stack.gateway.startSidecar({ via: link });
    const terminal = sandboxOf({ ...stack, sidecar }).terminal();
    using early = await view(terminal, { inputMaxAgeMs: 120_000 });
    link.refuse();
    await early.reaches("offline");
    early.connection.write("echo kept $((1 + 1))\r");
    using late = new Viewer(terminal);
    await late.reaches("offline");
    expect(late.connection.status.error?.code).toBe("NOT_READY");
    link.heal();
    await Promise.all([early.reaches("live"), late.reaches("live")]);
    await expect.poll(late.text).toContain("kept 2");
  });
});

it("gives a live socket new tokens, so that revoking an old one does not end it", async () => {
  const sandbox = sandboxOf(stack);
  const tokenIds: string[] = [];
  const mint = async (): Promise<string> => {
    const { token, tokenId } = await sandbox.mintToken({ sessionId: "fresh", subject: "ada" });
    tokenIds.push(tokenId);
    return token;
  };
  const revoke = (json: object): Promise<unknown> => sandbox.http.json("POST", "/revocations", { json });
  using viewer = await view(withToken("fresh", mint), { tokenRefreshMs: 300 });
  await expect.poll(() => tokenIds.length).toBeGreaterThan(3);
  await revoke({ tokenId: tokenIds[0] });
  viewer.connection.write("echo on $((1 + 1))\r");
  await expect.poll(viewer.text).toContain("on 2");
  expect(viewer.states).toEqual(["live"]);
});

describe("hand-over", () => {
  it("lends a session by link, and takes it back with its size from another process", async () => {
    await using session = await sandboxOf(stack).start({ harness: "cli-base", cols: 120, rows: 40 });
    const { url } = await session.handOver({ subject: "ada" });
    const { terminal } = await openShare(url);
    using phone = await view(terminal, { cols: 40, rows: 20 });
    await phone.connection.take({ ifFree: true });
    phone.connection.write("stty size\r");
    await expect.poll(phone.text).toContain("20 40");
    expect((await session.terminal.info()).holder?.subject).toBe("ada");
    await expect(session.prompt("true")).rejects.toMatchObject({ code: "STALE_STATE" });

    const supervisor = anotherProcess().restore(JSON.parse(JSON.stringify(session.save())));
    await supervisor.takeBack();
    expect((await phone.connection.ended()).state).toBe("revoked");
    await expect(openShare(url)).rejects.toMatchObject({ status: 401 });
    expect((await supervisor.send({ text: "stty size", until: "^\\d+ \\d+" })).output).toContain("40 120");
  });

  it("gives a watch link no way to type", async () => {
    await using session = await shell();
    const { terminal } = await openShare((await session.terminal.share({ access: "watch" })).url);
    using watcher = await view(terminal);
    await expect(watcher.connection.take()).rejects.toMatchObject({ code: "OBSERVER_READ_ONLY" });
    await session.prompt("echo seen $((1 + 1))");
    await expect.poll(watcher.text).toContain("seen 2");
  });
});

it("refuses an attach at the viewer limit at its first try, while a connection says why it waits", async () => {
  await using full = await startStack({ settings: { BATON_MAX_VIEWERS: "1" } });
  await using relay = await startRelay(full.gateway);
  const terminal = sandboxOf(full, relay).terminal();
  using first = await terminal.attach();
  await expect(terminal.attach()).rejects.toMatchObject({ code: "QUOTA_EXCEEDED" });
  expect(relay.accepted).toBe(2);

  using patient = terminal.connect();
  expect(describeStatus(await patient.until(({ error }) => error))).toContain("Close one first");
  first.close();
  await patient.until(({ state }) => state === "live");
});
