import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { spawn } from "@lydell/node-pty";
import { afterAll, beforeAll, expect, it } from "vitest";
import { approvalIdOf, Baton, type Sandbox, type Terminal } from "../../src/client/index.ts";
import { baton, CLI, cleanEnv, type Stack, SYSTEM_NODE, startStack } from "../support/stack.ts";

// Every input here would be harmless if the guard let it through.

const RULES = [{ level: "block", pattern: "forbidden-word", reason: "says the forbidden word" }];
const BLOCKED = "touch forbidden-word";

let stack: Stack;
let sandbox: Sandbox;
beforeAll(async () => {
  stack = await startStack({ settings: { BATON_GUARD_RULES: JSON.stringify(RULES) } });
  sandbox = new Baton({ url: stack.gateway.url, apiKey: stack.gateway.apiKey }).sandbox(stack.sidecar.sandboxId);
});
afterAll(() => stack[Symbol.asyncDispose]());

const at = (path: string): string => join(stack.sidecar.workspace, path);

async function guarded(sessionId: string): Promise<Sandbox> {
  const { token } = await sandbox.mintToken({ sessionId, guard: true, subject: "model" });
  return new Baton({ url: stack.gateway.url, token }).sandbox(sandbox.id);
}

async function guardedShell(): Promise<Terminal> {
  const { id } = await sandbox.createTerminal();
  return (await guarded(id)).terminal(id);
}

async function refusedFor(work: Promise<unknown>): Promise<string> {
  const error = await work.then(
    () => undefined,
    (thrown: unknown) => thrown,
  );
  expect(error).toMatchObject({ code: "APPROVAL_REQUIRED" });
  return approvalIdOf(error) as string;
}

/** Resolves once the shell has run all that was typed before. */
const settled = (shell: Terminal): Promise<unknown> => shell.send({ text: "echo sett'led'", until: "settled" });

it("types what only reads at once, and nothing of what is blocked", async () => {
  const shell = await guardedShell();
  await expect(shell.send({ text: BLOCKED })).rejects.toMatchObject({
    code: "INPUT_BLOCKED",
    message: expect.stringContaining("says the forbidden word"),
  });
  await expect(shell.send({ text: "echo 'DROP TABLE users;' | frobnicate" })).rejects.toMatchObject({
    code: "INPUT_BLOCKED",
  });
  expect(await settled(shell)).toMatchObject({ status: "accepted", reason: "matched" });
  expect((await shell.output({ cursor: 0 })).output).not.toMatch(/forbidden|DROP/);
  expect(await sandbox.approvals.list({ sessionId: shell.id })).toEqual([]);
});

it("judges a line whole, also across a restart of the gateway", async () => {
  const shell = await guardedShell();
  await shell.send({ text: "echo forbidden", submit: false });
  await stack.gateway.restart();
  await expect(shell.send({ text: "-word" })).rejects.toMatchObject({ code: "INPUT_BLOCKED" });
});

it("delivers an approved input once, however many race for it", async () => {
  const shell = await guardedShell();
  const text = "echo x >> raced";
  const id = await refusedFor(shell.send({ text }));
  expect(await refusedFor(shell.send({ text, approval: id }))).toBe(id);
  await expect
    .poll(() => sandbox.approvals.list())
    .toContainEqual(expect.objectContaining({ id, state: "pending", input: text, mode: "submit", subject: "model" }));
  await sandbox.approvals.approve(id);

  const sends = await Promise.allSettled(Array.from({ length: 20 }, () => shell.send({ text, approval: id })));
  const delivered = sends.flatMap((send) => (send.status === "fulfilled" ? [send.value] : []));
  expect(delivered).toHaveLength(1);
  expect(await shell.send({ text, operationId: delivered[0]?.operationId })).toMatchObject({ status: "replayed" });
  await sandbox.approvals.approve(id);
  expect(await refusedFor(shell.send({ text }))).not.toBe(id);
  await settled(shell);
  expect(readFileSync(at("raced"), "utf8")).toBe("x\n");
});

it("holds an approval to its session, its exact input, its mode and the line before it", async () => {
  const [shell, other] = await Promise.all([guardedShell(), guardedShell()]);
  const text = "touch bound";
  const approval = await refusedFor(shell.send({ text }));
  await sandbox.approvals.approve(approval, { sessionId: shell.id });
  await refusedFor(other.send({ text, approval }));
  await refusedFor(shell.send({ text: `${text} `, approval }));
  await refusedFor(shell.send({ text, submit: false, approval }));
  await refusedFor(shell.sandbox.processes.exec(text, { approval }));
  await shell.send({ text: "ls; ", submit: false });
  await refusedFor(shell.send({ text, approval }));
  expect(existsSync(at("bound"))).toBe(false);
  await shell.send({ key: "interrupt" });
  await shell.send({ text, approval });
  await expect.poll(() => existsSync(at("bound"))).toBe(true);
});

it("refuses what a person denied", async () => {
  const shell = await guardedShell();
  const id = await refusedFor(shell.send({ text: "touch denied" }));
  await sandbox.approvals.deny(id, { sessionId: shell.id });
  await expect(shell.send({ text: "touch denied" })).rejects.toMatchObject({ code: "INPUT_BLOCKED" });
  await expect(sandbox.approvals.approve(id, { sessionId: shell.id })).rejects.toMatchObject({ code: "CONFLICT" });
});

it("guards prompts", async () => {
  await using started = await sandbox.start({ harness: "cli-base" });
  const claim = await (await (await guarded(started.id)).session(started.id)).claim("model");
  await expect(claim.prompt(BLOCKED)).rejects.toMatchObject({ code: "INPUT_BLOCKED" });
  await sandbox.approvals.approve(await refusedFor(claim.prompt("touch prompted")), { sessionId: started.id });
  await claim.prompt("touch prompted");
  await expect.poll(() => existsSync(at("prompted"))).toBe(true);
});

it("guards commands, which the CLI lists and approves", async () => {
  const { processes } = await guarded("commands");
  expect((await processes.exec("echo read")).stdout).toBe("read\n");
  await expect(processes.exec(BLOCKED)).rejects.toMatchObject({ code: "INPUT_BLOCKED" });
  const id = await refusedFor(processes.exec("touch commanded"));

  const env = {
    ...cleanEnv(stack.sidecar.home),
    BATON_GATEWAY: stack.gateway.url,
    BATON_API_KEY: stack.gateway.apiKey,
    BATON_SANDBOX: sandbox.id,
  };
  await expect.poll(async () => (await baton(["approvals"], { env }).finished()).stdout).toContain("| touch commanded");
  expect((await baton(["approve", id], { env }).finished()).code).toBe(2);
  expect((await baton(["approve", "--yes", id], { env }).finished()).code).toBe(0);
  await refusedFor(processes.exec("touch commanded", { env: { A: "b" } }));
  await processes.exec("touch commanded");
  expect(existsSync(at("commanded"))).toBe(true);
  await refusedFor(processes.exec("touch commanded"));
});

it("shows a person the whole input before it asks, and approves only on a yes", async () => {
  const shell = await guardedShell();
  const id = await refusedFor(shell.send({ text: `touch ${"long-".repeat(30)}tail` }));
  await expect.poll(() => sandbox.approvals.list()).toContainEqual(expect.objectContaining({ id }));
  const env = {
    ...cleanEnv(stack.sidecar.home),
    BATON_GATEWAY: stack.gateway.url,
    BATON_API_KEY: stack.gateway.apiKey,
    BATON_SANDBOX: sandbox.id,
  };
  for (const [answer, state] of [
    ["\r", "pending"],
    ["y\r", "approved"],
  ] as const) {
    const person = spawn(SYSTEM_NODE, [CLI, "approve", id], { env });
    let screen = "";
    person.onData((text) => {
      screen += text;
    });
    const exited = new Promise((resolve) => person.onExit(resolve));
    await expect.poll(() => screen).toMatch(/long-tail.*Approve\?/s);
    person.write(answer);
    await exited;
    expect(await sandbox.approvals.list({ sessionId: shell.id })).toMatchObject([{ state }]);
  }
});

it("leaves a guarded token no other way to write, and no way to approve", async () => {
  const shell = await guardedShell();
  const { files, processes, approvals } = shell.sandbox;
  const id = await refusedFor(shell.send({ text: "touch other" }));
  const attempts = [
    shell.input("touch other\r"),
    files.write("other", ""),
    files.delete("other"),
    processes.spawn("touch", ["other"]),
    approvals.approve(id),
    approvals.list(),
    shell.sandbox.mintToken({ sessionId: shell.id }),
  ];
  for (const attempt of await Promise.allSettled(attempts))
    expect(attempt).toMatchObject({ reason: { code: "FORBIDDEN" } });
  const connection = await shell.attach({ cols: 80, rows: 24 });
  expect(connection.status.role).toBe("observer");
  connection.close();
});

it("finds an approval as soon as it is named, however busy its session is", async () => {
  const shell = await guardedShell();
  for (let round = 0; round < 15; round++) {
    const id = await refusedFor(shell.send({ text: `touch busy-${round}` }));
    expect(await sandbox.approvals.deny(id)).toMatchObject({ id, state: "denied" });
  }
});
