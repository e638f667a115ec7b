import { existsSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { afterAll, beforeAll, expect, it } from "vitest";
import { Baton, type Sandbox } from "../../src/client/index.ts";
import { installed } from "../support/installed.ts";
import { baton, CLI, cleanEnv, type Stack, SYSTEM_NODE, startStack } from "../support/stack.ts";

let stack: Stack;
let sandbox: Sandbox;
beforeAll(async () => {
  stack = await startStack();
  sandbox = new Baton({ url: stack.gateway.url, apiKey: stack.gateway.apiKey }).sandbox(stack.sidecar.sandboxId);
});
afterAll(() => stack[Symbol.asyncDispose]());

type Model = AsyncDisposable & {
  client: Client;
  call(name: string, input?: Record<string, unknown>): Promise<{ failed: boolean; text: string }>;
  start(): Promise<string>;
};

const envWith = (credential: Record<string, string>): Record<string, string> => ({
  ...cleanEnv(stack.sidecar.home),
  BATON_GATEWAY: stack.gateway.url,
  BATON_SANDBOX: sandbox.id,
  ...credential,
});

async function connect(
  args: string[] = [],
  credential: Record<string, string> = { BATON_API_KEY: stack.gateway.apiKey },
  revision = "2026-07-28",
): Promise<Model> {
  const mode = revision >= "2026" ? { pin: revision } : "legacy";
  const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
  await client.connect(
    new StdioClientTransport({ command: SYSTEM_NODE, args: [CLI, "mcp", ...args], env: envWith(credential) }),
  );
  const call: Model["call"] = async (name, input = {}) => {
    const { isError, content } = await client.callTool({ name, arguments: input });
    return { failed: isError === true, text: (content as { text: string }[]).map(({ text }) => text).join("\n") };
  };
  return {
    client,
    call,
    start: async () => JSON.parse((await call("start")).text).sessionId,
    [Symbol.asyncDispose]: () => client.close(),
  };
}

it.runIf(installed("python3"))("lets a model hold a conversation with Python", async () => {
  await using model = await connect(["--unguarded"]);
  const sessionId = await model.start();
  expect(await model.call("send", { sessionId, text: "python3 -q", until: ">>> " })).toMatchObject({ failed: false });
  expect((await model.call("send", { sessionId, text: "6 * 7", until: "^42" })).text).toContain('"reason":"matched"');
  expect((await model.call("screen", { sessionId })).text).toMatch(/>>> 6 \* 7\n42/);
  expect((await model.call("read", { sessionId, cursor: 0 })).text).toContain("python3 -q");
  expect((await model.call("read", { sessionId })).text).not.toContain("python3 -q");

  await model.call("resize", { sessionId, cols: 91, rows: 31 });
  expect(
    (await model.call("send", { sessionId, text: "import os; os.get_terminal_size()", until: "lines=\\d+" })).text,
  ).toContain("columns=91, lines=31");
  expect((await model.call("list")).text).toContain(sessionId);
  await model.call("close", { sessionId });
  await expect.poll(async () => JSON.parse((await model.call("status", { sessionId })).text).isRunning).toBe(false);
});

it.each(["2026-07-28", "2025-11-25"])("speaks the %s revision", async (revision) => {
  await using model = await connect([], undefined, revision);
  expect(model.client.getNegotiatedProtocolVersion()).toBe(revision);
  expect(model.client.getInstructions()).toContain("APPROVAL_REQUIRED");
  const input = { sessionId: await model.start(), text: "echo an'swer'", until: "answer" };
  expect((await model.call("send", input)).text).toContain('"reason":"matched"');
  expect((await model.call("list")).text).toContain(input.sessionId);
});

it("is guarded by default, and only a person can approve", async () => {
  await using model = await connect();
  const { tools } = await model.client.listTools();
  expect(tools.map(({ name }) => name).sort()).toEqual([
    "close",
    "list",
    "read",
    "resize",
    "screen",
    "send",
    "start",
    "status",
  ]);
  const sessionId = await model.start();
  expect((await model.call("send", { sessionId, text: "echo gu'arded'", until: "guarded" })).failed).toBe(false);

  const input = { sessionId, text: "touch approved" };
  const refusal = await model.call("send", input);
  expect(refusal).toMatchObject({ failed: true, text: expect.stringContaining("APPROVAL_REQUIRED") });
  const id = /apr_\w+/.exec(refusal.text)?.[0] as string;
  expect((await model.call("send", { ...input, approval: id })).failed).toBe(true);
  expect(existsSync(join(stack.sidecar.workspace, "approved"))).toBe(false);

  await sandbox.approvals.approve(id, { sessionId });
  expect((await model.call("send", input)).failed).toBe(false);
  await expect.poll(() => existsSync(join(stack.sidecar.workspace, "approved"))).toBe(true);
});

it("reaches a person's terminal only if it is lent", async () => {
  const [kept, lent] = await Promise.all([sandbox.createTerminal(), sandbox.createTerminal()]);
  await using model = await connect(["--session", lent.id]);
  const { text } = await model.call("list");
  expect([text.includes(kept.id), text.includes(lent.id)]).toEqual([false, true]);
  for (const tool of ["send", "read", "screen", "close"]) {
    expect(await model.call(tool, { sessionId: kept.id, text: "ls" })).toMatchObject({
      failed: true,
      text: expect.stringContaining("NOT_FOUND"),
    });
  }
  expect((await model.call("send", { sessionId: lent.id, text: "ls" })).failed).toBe(false);
});

it("works on a guarded token alone, and refuses an unguarded one", async () => {
  const { id: sessionId } = await sandbox.createTerminal();
  await using model = await connect([], { BATON_TOKEN: (await sandbox.mintToken({ sessionId, guard: true })).token });
  expect((await model.call("send", { sessionId, text: "ls" })).failed).toBe(false);
  expect((await model.call("send", { sessionId, text: "touch a" })).text).toContain("APPROVAL_REQUIRED");
  const env = envWith({ BATON_TOKEN: (await sandbox.mintToken({ sessionId })).token });
  expect(await baton(["mcp"], { env }).finished()).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("not guarded"),
  });
});
