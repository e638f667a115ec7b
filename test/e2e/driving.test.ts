import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { Baton, type Sandbox, type Terminal } from "../../src/client/index.ts";
import { installed } from "../support/installed.ts";
import { okJson, type Stack, SYSTEM_NODE, startStack, tempDir } from "../support/stack.ts";

const SHELL = String.raw`\$ $`;
let stack: Stack;
let sandbox: Sandbox;

beforeAll(async () => {
  await using dir = await tempDir();
  const config = join(dir.path, "sidecar.toml");
  writeFileSync(config, 'version = 1\n[redact]\nvalues = ["listed-by-operator"]\n');
  stack = await startStack({ sidecar: { args: ["--record", "--config", config] } });
  sandbox = new Baton({ url: stack.gateway.url, apiKey: stack.gateway.apiKey }).sandbox(stack.sidecar.sandboxId);
});
afterAll(() => stack[Symbol.asyncDispose]());

const screenText = (terminal: Terminal) => async (): Promise<string> => (await terminal.screen()).lines.join("\n");
const workspaceFile = (name: string): string => readFileSync(join(stack.sidecar.workspace, name), "utf8");

async function shell(): Promise<Terminal> {
  const terminal = await sandbox.createTerminal();
  await expect.poll(screenText(terminal)).toContain("$");
  return terminal;
}

describe("a conversation", () => {
  it.runIf(installed("python3"))("with python3", async () => {
    const terminal = await shell();
    await terminal.send({ text: "exec python3 -q", until: ">>> $" });
    const answer = await terminal.send({ text: "print('é' * 3, 6 * 7)", until: "42\n>>> $" });
    expect(answer).toMatchObject({ status: "accepted", reason: "matched", isRunning: true });
    expect(answer.output).toContain("\nééé 42\n");
    await terminal.send({ text: "import time; print('as' + 'leep'); time.sleep(600)", until: "asleep" });
    await terminal.send({ key: "interrupt", until: "KeyboardInterrupt\n>>> $" });
    // Python ends itself by SIGINT if an interrupt was the last thing that happened.
    await terminal.send({ text: "1 + 1", until: "^2\n>>> $" });
    expect(await terminal.send({ key: "eof", until: "never" })).toMatchObject({ reason: "exited", exitCode: 0 });
    expect((await terminal.output()).output).toContain("ééé 42");
    expect(await screenText(terminal)()).toContain("KeyboardInterrupt");
  });

  it("with node, and its history", async () => {
    const terminal = await shell();
    await terminal.send({ text: `NODE_REPL_HISTORY= exec ${SYSTEM_NODE}`, until: "^> $" });
    await terminal.send({ text: "globalThis.n = (globalThis.n ?? 40) + 1", until: "^41$" });
    await terminal.send({ key: "up", until: "globalThis" });
    expect(await terminal.send({ key: "enter", until: "^42$" })).toMatchObject({ reason: "matched" });
    expect(await terminal.send({ text: "process.exit(3)", until: "never" })).toMatchObject({ exitCode: 3 });
  });

  it.runIf(installed("vim"))("with vi", async () => {
    const terminal = await shell();
    await terminal.send({ text: "vi -u NONE -N -n -i NONE note.txt", until: "~" });
    await terminal.send({ text: "ione\ntwo", submit: false, until: "two" });
    await terminal.send({ key: "up" });
    await terminal.send({ text: "!", submit: false, until: "!" });
    const screen = await terminal.screen();
    expect(screen.lines.slice(0, 3)).toEqual(["one!", "two", "~"]);
    expect(screen).toMatchObject({ cursor: { x: 4, y: 0 }, modes: { alternateScreen: true } });
    await terminal.send({ key: "escape" });
    await terminal.send({ text: ":wq", until: SHELL });
    expect(workspaceFile("note.txt")).toBe("one!\ntwo\n");
  });
});

describe("a send", () => {
  it("types once, however often it is repeated", async () => {
    const terminal = await shell();
    const input = { operationId: "once", text: "echo x >> once.txt; echo $((6 * 7))", until: "^42$" };
    const answers = await Promise.all(Array.from({ length: 10 }, () => terminal.send(input)));
    expect(answers.filter(({ status }) => status === "accepted")).toHaveLength(1);
    for (const { output } of answers) expect(output).toContain("\n42\n");
    await terminal.send({ text: "echo $((7 * 7))", until: "^49$" });
    expect(workspaceFile("once.txt")).toBe("x\n");
  });

  it("ends input even after part of a line", async () => {
    const terminal = await shell();
    await terminal.send({ text: "echo $((6 * 7)); wc -c", until: "^42$" });
    await terminal.send({ text: "abc", submit: false, until: "abc" });
    expect((await terminal.send({ eof: true, until: SHELL })).output).toContain("3\n");
  });

  it("types nothing if it is too large, would be cut, or has a bad pattern", async () => {
    const terminal = await shell();
    await terminal.send({ text: "echo $((6 * 7)); wc -c", until: "^42$" });
    await expect(terminal.send({ text: "x\n".repeat(33_000) })).rejects.toMatchObject({ code: "PAYLOAD_TOO_LARGE" });
    await expect(terminal.send({ text: "x".repeat(5000) })).rejects.toMatchObject({ code: "NOT_ACCEPTING_INPUT" });
    await expect(terminal.send({ text: "x", until: "(" })).rejects.toMatchObject({ code: "VALIDATION_ERROR" });
    expect((await terminal.send({ eof: true, until: SHELL })).output).toMatch(/^\s*0\n/);
  });

  it("types nothing behind a full queue", async () => {
    const terminal = await shell();
    await terminal.send({ text: "stty raw -echo; echo $((6 * 7)); sleep 600", until: "^42$" });
    await terminal.input("x".repeat(131_000));
    await expect(terminal.send({ text: "y" })).rejects.toMatchObject({ code: "NOT_ACCEPTING_INPUT" });
    await terminal.delete();
  });
});

it("reads a long output in pages, waiting for each", async () => {
  const terminal = await shell();
  let { cursor } = await terminal.send({ text: "read go; seq 50000; exit", until: "exit\n" });
  await terminal.input("\r");
  let output = "";
  for (let more = true; more; ) {
    const page = await terminal.output({ cursor, waitMs: 30_000 });
    ({ cursor } = page);
    output += page.output;
    more = page.more || page.isRunning;
  }
  expect(output.match(/^\d+$/gm)?.map(Number)).toEqual(Array.from({ length: 50_000 }, (_, n) => n + 1));
});

it("redacts secrets everywhere but on a live socket, and records no hidden input", async () => {
  const env = { MODEL_CREDENTIAL: "write-only-value" };
  await okJson(stack.gateway.fetch(`/v1/sandboxes/${sandbox.id}/env`, { method: "PUT", json: { env } }));
  const terminal = await shell();
  let live = "";
  const connection = await terminal.attach({
    observe: true,
    onOutput: (bytes) => {
      live += Buffer.from(bytes).toString();
    },
  });
  await terminal.send({
    text: "read -s -p $((6 * 7)) word; echo $MODEL_CREDENTIAL listed-by-$X'operator'",
    until: "42$",
  });
  const sent = await terminal.send({ text: "unechoed-password", until: SHELL });
  const texts = [sent.output, (await terminal.output({ format: "raw" })).output, await screenText(terminal)()];
  for (const text of [...texts, await (await terminal.recording()).text()]) {
    expect(text).toContain("[REDACTED] [REDACTED]");
    expect(text).not.toMatch(/write-only-value|listed-by-operator|unechoed-password/);
  }
  await expect.poll(() => live).toContain("write-only-value listed-by-operator");
  connection.close();
});

it("records resizes and changes of control", async () => {
  await using session = await sandbox.start({ harness: "cli-base" });
  const connection = await session.attach({ take: true, holderId: "ann", cols: 100, rows: 30 });
  const recording = async (): Promise<string> => (await sandbox.terminal(session.id).recording()).text();
  await expect.poll(recording).toMatch(/"m","control: ann /);
  await expect.poll(recording).toContain('"r","100x30"');
  connection.close();
});
