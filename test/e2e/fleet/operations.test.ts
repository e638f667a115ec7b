import { randomBytes } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { secretsPath } from "../../../src/cli/up/secrets.ts";
import type { Sandbox, Session } from "../../../src/client/index.ts";
import type { FeedEvent } from "../../../src/protocol/events.ts";
import { startGateway, startStack } from "../../support/stack.ts";
import { client, eventsOf, sandboxOf, view } from "./support.ts";

const shell = (sandbox: Sandbox): Promise<Session> => sandbox.start({ harness: "cli-base" });

async function answers(session: Session, expression: string, expected: string): Promise<void> {
  await session.prompt(`echo "[${expression}]"`);
  await expect.poll(async () => (await session.terminal.output()).output).toContain(`[${expected}]`);
}

describe("the kill switch", () => {
  it.each(["sandbox", "gateway"])("of a %s refuses starts and input, while status and stop work", async (scope) => {
    await using stack = await startStack();
    const sandbox = sandboxOf(stack);
    const session = await shell(sandbox);
    const terminal = await sandbox.createTerminal();
    if (scope === "sandbox") await sandbox.admin.setPaused(true);
    else await stack.gateway.restart({ settings: { BATON_PAUSED: "true" } });

    const paused = { refused: true, message: expect.stringContaining("paused") };
    await expect(shell(sandbox)).rejects.toMatchObject(paused);
    await expect(session.prompt("true")).rejects.toMatchObject(paused);
    await expect(terminal.input("x")).rejects.toMatchObject(paused);
    expect((await stack.sidecar.fetch("/terminals/commands", { json: { command: "true" } })).status).toBe(409);
    expect(await session.status()).toMatchObject({ state: "running" });
    expect(await session.stop()).toMatchObject({ effect: "stopped" });
  });
});

describe("a sandbox", () => {
  it("takes sessions up to its limit, and another once one has ended", async () => {
    await using stack = await startStack({ settings: { BATON_MAX_LIVE_SESSIONS: "2" } });
    const sandbox = sandboxOf(stack);
    const starts = await Promise.allSettled([1, 2, 3, 4].map(() => shell(sandbox)));
    expect(starts.flatMap((start) => (start.status === "rejected" ? start.reason.code : []))).toEqual([
      "QUOTA_EXCEEDED",
      "QUOTA_EXCEEDED",
    ]);
    await starts.find((start) => start.status === "fulfilled")?.value.stop();
    await shell(sandbox);
  });

  it("holds a request and a start for the redial after a restart of the gateway", async () => {
    await using stack = await startStack();
    // Stopped, it cannot have redialled before the requests arrive.
    process.kill(stack.sidecar.pid, "SIGSTOP");
    await stack.gateway.restart();
    const held = Promise.all([stack.sidecar.fetch("/health"), stack.sidecar.fetch("/terminals", { json: {} })]);
    await expect.poll(() => eventsOf(sandboxOf(stack), "link.closed")).toHaveLength(1);
    process.kill(stack.sidecar.pid, "SIGCONT");
    expect((await held).map(({ status }) => status)).toEqual([200, 201]);
  });

  it("drains: its work goes on, nothing new starts, and the sidecar exits when it is empty", async () => {
    await using stack = await startStack();
    const sandbox = sandboxOf(stack);
    const session = await shell(sandbox);
    await sandbox.admin.drain();
    await expect(shell(sandbox)).rejects.toMatchObject({ code: "INVALID_STATE" });
    await answers(session, "$((6*7))", "42");
    await session.stop();
    expect(await stack.sidecar.program.exited).toMatchObject({ code: 0 });
    await stack.sidecar.restart();
    await shell(sandbox);
  });

  it("is deleted with its processes and sockets", async () => {
    await using stack = await startStack();
    const sandbox = sandboxOf(stack);
    const terminal = sandbox.terminal("doomed");
    using viewer = await view(terminal, { command: "echo pid=$$.; exec sleep 600" });
    await viewer.shows(".");
    const pid = Number(/pid=(\d+)/.exec((await terminal.output()).output)?.[1]);
    await sandbox.delete();
    expect(await viewer.connection.ended()).toMatchObject({ error: { code: "NOT_FOUND" } });
    await stack.sidecar.program.exited;
    expect(() => process.kill(pid, 0)).toThrow("ESRCH");
  });

  it("loses its sessions when it stays offline, and is removed if it had enrolled itself", async () => {
    await using gateway = await startGateway({ settings: { BATON_OFFLINE_SECONDS: "2" } });
    const baton = client(gateway);
    const { joinToken } = await baton.fleet.createJoinToken({ name: "image" });
    const [made, joined] = [
      await gateway.startSidecar(),
      await gateway.startSidecar({ env: { BATON_JOIN_TOKEN: joinToken } }),
    ];
    const session = await shell(baton.sandbox(made.sandboxId));
    // With the gateway down too, nobody sees the links close.
    await gateway.kill();
    await Promise.all([made.kill(), joined.kill()]);
    await gateway.restart();
    await expect
      .poll(() => baton.listSandboxes())
      .toMatchObject({ total: 1, sandboxes: [{ id: made.sandboxId, status: "stopped" }] });
    await expect
      .poll(async () => (await baton.fleet.sessions({ state: "lost" })).sessions)
      .toMatchObject([{ sessionId: session.id }]);
    expect(await session.status()).toMatchObject({ state: "exited", reason: "lost" });
  });

  it("lists a terminal's last activity, which only the sidecar knows", async () => {
    await using stack = await startStack();
    const terminal = await sandboxOf(stack).createTerminal();
    const { lastActivityAt: before } = await terminal.info();
    using viewer = await view(terminal, { observe: true });
    await terminal.input("sleep 1; echo late-$((1+1))\r");
    await viewer.shows("late-2");
    expect(Date.parse((await terminal.info()).lastActivityAt) - Date.parse(before)).toBeGreaterThan(900);
  });
});

describe("rotation", () => {
  it("of the sidecar's token and the signing key drops no session, and keeps the environment", async () => {
    await using stack = await startStack();
    const file = secretsPath(stack.gateway.stateDir);
    const saved = JSON.parse(readFileSync(file, "utf8"));
    const rotated = { ...saved, BATON_SIGNING_KEY: randomBytes(32).toString("hex") };
    const restartWith = (secrets: object): Promise<void> => {
      writeFileSync(file, JSON.stringify(secrets));
      return stack.gateway.restart();
    };
    const sandbox = sandboxOf(stack);
    await sandbox.admin.setEnv({ KEPT: "12345" });
    const session = await shell(sandbox);
    const { token } = await sandbox.mintToken({ sessionId: session.id });
    const status = (): Promise<unknown> => sandboxOf(stack, token).session(session.id);
    expect(await sandbox.admin.rotateSidecarToken()).toMatchObject({ complete: true });

    await restartWith({ ...rotated, BATON_PREVIOUS_SIGNING_KEY: saved.BATON_SIGNING_KEY });
    await status();
    await restartWith(rotated);
    await expect(status()).rejects.toMatchObject({ code: "UNAUTHORIZED" });
    await answers(session, "$((6*7))", "42");
    await answers(await shell(sandbox), "$KEPT", "12345");
    // It still has the first token in its environment, and must prefer the one that it saved.
    await stack.sidecar.restart();
    expect(await eventsOf(sandbox, "sidecar-token.rotated")).toHaveLength(1);
  });
});

describe("the fleet's feed", () => {
  it("gives one supervisor every sandbox's events once and in order, across a restart of the gateway", async () => {
    await using stack = await startStack();
    const baton = client(stack.gateway);
    const second = baton.sandbox((await stack.gateway.startSidecar()).sandboxId);
    const seen: FeedEvent[] = [];
    const stop = new AbortController();
    const following = (async (): Promise<void> => {
      for await (const event of baton.fleet.events.follow({ since: 0, signal: stop.signal })) seen.push(event);
    })().catch((error: unknown) => error);
    const story = (session: Session): string[] =>
      seen
        .filter(
          ({ sessionId, type }) => sessionId === session.id && /^(session\.(start|exit)|claim.granted)/.test(type),
        )
        .map(({ type }) => type);

    const [one, two] = [await shell(sandboxOf(stack)), await shell(second)];
    await expect.poll(() => story(two)).toContain("session.start");
    await one.claim("phone");
    await stack.gateway.restart();
    await two.stop();
    await expect.poll(() => [story(one).at(-1), story(two).at(-1)]).toEqual(["claim.granted", "session.exit"]);
    expect(seen.map(({ id }) => id)).toEqual(seen.map((_, index) => index + 1));
    expect(seen.filter(({ type }) => type === "session.start")).toHaveLength(2);
    stop.abort();
    expect(await following).toMatchObject({ name: "AbortError" });
  });
});
