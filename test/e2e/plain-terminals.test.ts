import { afterAll, beforeAll, expect, it } from "vitest";
import { CreatedTerminal, TerminalInfo } from "../../src/protocol/terminals.ts";
import { mint, wireSession, wireSocket } from "../support/node-wire.ts";
import { PROMPT, type Stack, startRelay, startStack } from "../support/stack.ts";
import { dataOf, refusalOf } from "../support/wire.ts";

let stack: Stack;
beforeAll(async () => {
  stack = await startStack();
});
afterAll(() => stack[Symbol.asyncDispose]());

it("spawns a command with its size, folder and variables, and sends all its output before its exit", async () => {
  const socket = await wireSocket(stack, wireSession(stack));
  const command = 'stty size; echo "$GREETING $PWD"; exit 3';
  const ready = await socket.init({ cols: 100, rows: 30, command, cwd: "/usr", env: { GREETING: "こんにちは" } });
  expect(ready).toMatchObject({ type: "ready", restored: false });
  expect(await socket.closed).toBe(1000);
  expect(socket.output).toBe("30 100\r\nこんにちは /usr\r\n");
  expect([socket.order[0], socket.frames.at(-1), socket.order.at(-1)]).toEqual([
    "ready",
    { type: "exit", exitCode: 3 },
    "exit",
  ]);
});

it("rejoins the same shell after a detach, and ends it on close", async () => {
  const session = wireSession(stack);
  const first = await wireSocket(stack, session);
  first.send({ type: "init", cols: 80, rows: 24 });
  first.type("kept=$((6*7)); echo before-$kept\r");
  await first.shows("before-42");
  first.socket.close();

  const second = await wireSocket(stack, session);
  expect(await second.init()).toMatchObject({ restored: true });
  await second.shows("before-42");
  second.type("echo after-$kept\r");
  await second.shows("after-42");
  second.send({ type: "close" });
  expect(await second.next("exit")).toEqual({ type: "exit", exitSignal: "SIGHUP" });
});

it("names what was wrong with a spawn, and can spawn afterwards", async () => {
  const session = wireSession(stack);
  const failed = await wireSocket(stack, session);
  expect(await failed.init({ cwd: "/no/such/folder" })).toMatchObject({
    code: "INIT_FAILED",
    message: expect.stringContaining("cwd"),
  });
  expect(await (await wireSocket(stack, session)).init()).toMatchObject({ restored: false });
});

it("keeps a writer's size when a smaller observer joins", async () => {
  const session = wireSession(stack);
  const writer = await wireSocket(stack, session);
  await writer.init({ cols: 170, rows: 50 });
  const observer = await wireSocket(stack, session, { access: "read-only" });
  await observer.init({ cols: 40, rows: 20 });
  writer.type("stty size\r");
  await observer.shows("50 170");
});

it("delivers every byte of a flood to a writer that stops reading for a while, and repaints a stalled observer", async () => {
  const session = wireSession(stack);
  const writer = await wireSocket(stack, session);
  await writer.init({ command: "read go; seq 1 3000000; echo END; read go" });
  const observer = await wireSocket(stack, session, { access: "read-only" });
  await observer.init();
  observer.socket.pause();
  writer.socket.pause();
  writer.type("\r");
  setTimeout(() => writer.socket.resume(), 2000);
  await expect.poll(() => writer.chunks.slice(-2).join("")).toContain("END");
  const numbers = writer.output.trim().split("\r\n").slice(0, -1);
  expect([numbers.length, numbers.findIndex((text, index) => text !== String(index + 1))]).toEqual([3_000_000, -1]);

  observer.socket.resume();
  await expect.poll(() => observer.chunks.slice(-2).join("")).toMatch(/3000000\s+END/);
  expect(observer.receivedBytes).toBeLessThan(writer.receivedBytes);
});

it("serves the REST routes of a terminal", async () => {
  const { sidecar } = stack;
  const { token } = await mint(stack, { sessionId: "rest/1" });
  const created = await sidecar.fetch("/terminals", { token, json: { name: "Build", cols: 90 } });
  expect(created.status).toBe(201);
  const path = "/terminals/rest%2F1";
  expect(CreatedTerminal.parse(await dataOf(Promise.resolve(created)))).toMatchObject({
    sessionId: "rest/1",
    cwd: sidecar.workspace,
    streamUrl: `${path}/ws`,
  });
  expect(await dataOf(sidecar.fetch("/terminals", { token }))).toMatchObject([
    { name: "Build", cols: 90, rows: 24, isRunning: true },
  ]);

  const stream = await sidecar.fetch(`${path}/stream`, { token });
  expect(await dataOf(sidecar.fetch(path, { token, method: "PATCH", json: { cols: 120, rows: 40 } }))).toMatchObject({
    cols: 120,
    rows: 40,
  });
  await dataOf(sidecar.fetch(`${path}/input`, { token, json: { data: "stty size; exit 5\r" } }));
  const events = [...(await stream.text()).matchAll(/^data: (.*)$/gm)].map(([, json]) => JSON.parse(json as string));
  expect(events.map(({ type, properties }) => (type === "data.stdout" ? properties.text : "")).join("")).toContain(
    "40 120",
  );
  expect(events.at(-1)).toMatchObject({ type: "exit", properties: { exitCode: 5 } });
  await expect
    .poll(async () => TerminalInfo.parse(await dataOf(sidecar.fetch(path, { token }))))
    .toMatchObject({ isRunning: false, exitCode: 5 });
  expect(await refusalOf(sidecar.fetch(`${path}/input`, { token, json: { data: "x" } }))).toBe("409 INVALID_STATE");

  const { sessionId } = CreatedTerminal.parse(await dataOf(sidecar.fetch("/terminals", { method: "POST" })));
  expect(await dataOf(sidecar.fetch(`/terminals/${sessionId}`, { method: "DELETE" }))).toEqual({
    sessionId,
    effect: "stopped",
  });
  expect(await refusalOf(sidecar.fetch("/terminals/nobody", { method: "DELETE" }))).toBe("404 NOT_FOUND");
  expect(await refusalOf(sidecar.fetch("/terminals/nobody/stream"))).toBe("404 NOT_FOUND");
});

it("keeps the socket through a short loss of the link, and types afterwards what came meanwhile", async () => {
  await using relay = await startRelay(stack.gateway);
  const distant = { ...stack, sidecar: await stack.gateway.startSidecar({ via: relay }) };
  const session = wireSession(distant);
  const socket = await wireSocket(distant, session);
  await socket.init();
  await socket.shows(PROMPT);
  relay.refuse();
  const before = relay.accepted;
  await expect.poll(() => relay.accepted).toBeGreaterThan(before + 1);
  for (const key of "echo $((6*7))\r") socket.type(key);
  relay.heal();
  await socket.shows("42\r\n");
  expect(socket.frames).toHaveLength(1);
});

it("reads a terminal as ended once its socket has said so, however busy its session is", async () => {
  const session = wireSession(stack);
  for (let exitCode = 0; exitCode < 8; exitCode++) {
    const socket = await wireSocket(stack, session);
    await socket.init({ command: `exit ${exitCode}` });
    await socket.closed;
    const read = await dataOf(stack.sidecar.fetch(`/terminals/${encodeURIComponent(session.sessionId)}`));
    expect(read).toMatchObject({ isRunning: false, exitCode });
  }
});
