import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { REDIAL_GRACE_MS } from "../../../src/protocol/limits.ts";
import { okJson, type Stack, startStack } from "../../support/stack.ts";
import { client, eventsOf, sandboxOf, view } from "./support.ts";

const CLOSED_WITHIN_MS = 2000;
/** workerd lets an object hibernate after 10 s without work. */
const HIBERNATED_AFTER_MS = REDIAL_GRACE_MS + 3000;

let stack: Stack;
beforeAll(async () => {
  stack = await startStack({ settings: { BATON_LOG: "all" } });
});
afterAll(() => stack?.[Symbol.asyncDispose]());

describe("revoking", () => {
  it("closes both sockets of a token on a hibernated session, releases its claim, and touches no other", async () => {
    const sandbox = sandboxOf(stack);
    await using session = await sandbox.start({ harness: "cli-base" });
    const [leaked, kept] = await Promise.all([1, 2].map(() => sandbox.mintToken({ sessionId: session.id })));
    const terminalOf = (token?: string): typeof session.terminal => sandboxOf(stack, token).terminal(session.id);
    using holder = await view(terminalOf(leaked?.token), { take: true, leaseSeconds: 3600 });
    using watcher = await view(terminalOf(leaked?.token), { observe: true });
    using other = await view(terminalOf(kept?.token), { observe: true });
    await expect.poll(async () => (await session.terminal.info()).viewers).toBe(3);
    await sleep(HIBERNATED_AFTER_MS);

    const startedAtMs = performance.now();
    expect(await sandbox.admin.revoke({ tokenId: leaked?.tokenId })).toMatchObject({ complete: true });
    const ends = await Promise.all([holder.connection.ended(), watcher.connection.ended()]);
    expect(performance.now() - startedAtMs).toBeLessThan(CLOSED_WITHIN_MS);
    expect(ends.map(({ state }) => state)).toEqual(["revoked", "revoked"]);
    await expect.poll(async () => (await session.terminal.info()).holder).toBeUndefined();
    await (await session.claim()).prompt("echo still-$((1+1))");
    await other.shows("still-2");
  });

  it("closes a subject's sockets in 50 sessions within 2 s", async () => {
    const sandbox = sandboxOf(stack);
    const open = async (sessionId: string, subject: string): ReturnType<typeof view> => {
      const { token } = await sandbox.mintToken({ sessionId, subject });
      return view(sandboxOf(stack, token).terminal(sessionId), { command: "cat" });
    };
    const viewers = await Promise.all(Array.from({ length: 50 }, (_, index) => open(`cat-${index}`, "ana")));
    using colleague = await open("cat-0", "bo");

    const startedAtMs = performance.now();
    expect(await client(stack.gateway).fleet.revoke({ subject: "ana" })).toMatchObject({ complete: true });
    const ends = await Promise.all(viewers.map(({ connection }) => connection.ended()));
    expect(performance.now() - startedAtMs).toBeLessThan(CLOSED_WITHIN_MS);
    expect(new Set(ends.map(({ state }) => state))).toEqual(new Set(["revoked"]));
    colleague.connection.write("unharmed\r");
    await colleague.shows("unharmed");
  });

  it("cuts a token's open streams, proxied or not", async () => {
    const { sidecar } = stack;
    const sandbox = sandboxOf(stack);
    const terminal = await sandbox.createTerminal();
    const { token, tokenId } = await sandbox.mintToken({ scope: "read-only" });
    const json = { executable: "sh", args: ["-c", "echo begun; exec sleep 600"] };
    const { data } = await okJson<{ data: { pid: number } }>(sidecar.fetch("/process/spawn", { json }));
    const paths = [`/process/${data.pid}/logs`, `/terminals/${terminal.id}/stream`];
    const streams = await Promise.all(paths.map((path) => sidecar.fetch(path, { token })));
    expect(streams.map(({ status }) => status)).toEqual([200, 200]);
    await sandbox.admin.revoke({ tokenId });
    // Neither would ever end by itself.
    await Promise.allSettled(streams.map((stream) => stream.text()));
    for (const path of paths) expect((await sidecar.fetch(path, { token })).status).toBe(401);
  });
});

describe("the log", () => {
  it("says who typed, in order, and holds nothing that was typed", async () => {
    const sandbox = sandboxOf(stack);
    await sandbox.admin.setEnv({ MODEL_KEY: "sk-model-secret" });
    await using session = await sandbox.start({ harness: "cli-base" });
    await session.prompt(`echo key-of-\${#MODEL_KEY} prompt-text`);
    const mint = (subject: string): ReturnType<typeof sandbox.mintToken> =>
      sandbox.mintToken({ sessionId: session.id, subject });
    const [ana, bo] = [await mint("ana"), await mint("bo")];
    using first = await view(sandboxOf(stack, ana.token).terminal(session.id), { take: true });
    await first.shows("key-of-15");
    first.connection.write(`read -s -p 'pass''word:' p; echo got-\${#p}`);
    await first.shows(`got-\${#p}`);
    using second = await view(sandboxOf(stack, bo.token).terminal(session.id), { take: true });
    second.connection.write("\r");
    await second.shows("password:");
    second.connection.write("hunter2secret\r");
    await second.shows("got-13");
    await second.connection.close();

    const typists = async (): Promise<unknown[]> => {
      const typed = (await eventsOf(sandbox, "input.typed")).filter(({ sessionId }) => sessionId === session.id);
      return [...new Set(typed.map(({ subject, tokenId }) => `${subject} ${tokenId}`))];
    };
    await expect.poll(typists).toEqual([`ana ${ana.tokenId}`, `bo ${bo.tokenId}`]);
    const recorded =
      JSON.stringify(await eventsOf(sandbox)) + stack.gateway.log() + stack.gateway.program.stdout.split("\n").slice(1);
    expect(recorded).toContain('"requestId"');
    const leaseId = session.control?.leaseId as string;
    for (const secret of [
      "hunter2secret",
      "prompt-text",
      "sk-model-secret",
      ana.token,
      leaseId,
      stack.gateway.apiKey,
    ]) {
      expect(recorded).not.toContain(secret);
    }
  });
});

describe("a scoped token", () => {
  it("does its own job on a real session, and is refused the next one up", async () => {
    const sandbox = sandboxOf(stack);
    await using session = await sandbox.start({ harness: "cli-base" });
    const as = async (fields: Parameters<typeof sandbox.mintToken>[0]): Promise<typeof sandbox> =>
      sandboxOf(stack, (await sandbox.mintToken({ sessionId: session.id, ...fields })).token);
    const forbidden = { code: "FORBIDDEN" };

    const runtime = await (await as({})).session(session.id);
    await (await runtime.claim()).prompt("echo by-$((2+3))");
    await expect(runtime.terminate()).rejects.toMatchObject(forbidden);
    expect((await runtime.sandbox.listTerminals()).map(({ sessionId }) => sessionId)).toEqual([session.id]);

    const typist = await (await as({ access: "terminal" })).session(session.id);
    await expect((await typist.claim()).prompt("true")).rejects.toMatchObject(forbidden);

    for (const watcher of [await as({ access: "read-only" }), await as({ guard: true })]) {
      using viewer = await view(watcher.terminal(session.id), { observe: true });
      await viewer.shows("by-5");
      await expect(viewer.connection.take()).rejects.toMatchObject({ status: 403 });
      await expect(watcher.terminal(session.id).input("x")).rejects.toMatchObject(forbidden);
    }

    const guarded = await (await as({ guard: true })).session(session.id);
    await expect((await guarded.claim()).prompt("touch guarded-file")).rejects.toMatchObject({ status: 403 });

    const reader = await as({ scope: "read-only" });
    expect(await reader.terminal(session.id).info()).toMatchObject({ isRunning: true, kind: "interactive" });
    await expect(reader.terminal(session.id).attach({ observe: true })).rejects.toMatchObject(forbidden);
  });
});
