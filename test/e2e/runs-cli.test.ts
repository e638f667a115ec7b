import { afterAll, beforeAll, expect, it } from "vitest";
import { firstEvent, type RunStack, startRunStack } from "../support/runs.ts";
import { baton, CLI, cleanEnv, type Program, SYSTEM_NODE } from "../support/stack.ts";

let stack: RunStack;
let env: Record<string, string>;
beforeAll(async () => {
  stack = await startRunStack();
  const { gateway, sidecar } = stack;
  env = { ...cleanEnv(sidecar.home), BATON_GATEWAY: gateway.url, BATON_API_KEY: gateway.apiKey };
});
afterAll(() => stack[Symbol.asyncDispose]());

async function ended(program: Program): Promise<{ code: number | null; stdout: string; stderr: string }> {
  await new Promise((resolve) => program.child.once("close", resolve));
  return { code: (await program.exited).code, stdout: program.stdout, stderr: program.stderr };
}

const cli = (...args: string[]): ReturnType<typeof ended> => ended(baton(args, { env }));

it("prints a run's text alone, and exits as its command did", async () => {
  expect(await cli("run", "acp", "think hm\nsay hello")).toEqual({ code: 0, stdout: "hello", stderr: "" });
  expect(await cli("run", "cli-base", "echo out; exit 7")).toMatchObject({ code: 7, stdout: "out\n" });
  expect(await cli("run", "hermes", "hello")).toMatchObject({ code: 1, stderr: expect.stringContaining("hermes") });
  const lines = (await cli("run", "cli-base", "true", "--json")).stdout.trim().split("\n");
  expect(JSON.parse(lines.at(-1) as string)).toMatchObject({ id: lines.length, type: "done" });
});

it("detaches, lists, answers and follows", async () => {
  const id = (await cli("run", "acp", "ask npm test", "--id", "talk", "-d")).stdout.trim();
  const { request } = await firstEvent(await stack.runs.get(id), "interaction");
  expect((await cli("runs", "ls", "talk")).stdout).toMatch(new RegExp(`${id} +active`));
  expect((await cli("runs", "questions", id)).stdout).toContain("Run npm test?");
  expect((await cli("runs", "answer", id, request.id, "deny")).stdout).toBe("delivered\n");
  expect(await cli("runs", "follow", id)).toEqual({ code: 0, stdout: "no", stderr: "" });
  expect((await cli("runs", "cancel", id)).stdout).toBe("not_live\n");
  await cli("runs", "delete", "talk");
  expect((await cli("runs", "follow", id)).code).toBe(4);
});

it("cancels on Ctrl-C", async () => {
  await using program = baton(["run", "cli-base", "echo up; sleep 600", "--operation-id", "ctrl-c"], { env });
  await expect.poll(() => program.stdout).toBe("up\n");
  expect((await program.kill("SIGINT")).code).toBe(130);
  expect((await (await stack.runs.get("ctrl-c")).status()).status).toBe("cancelled");
});

it("asks at a terminal, where an agent's escape sequences stay text", async () => {
  let shown = "";
  const command = `${SYSTEM_NODE} ${CLI} run acp 'json "\\u001b[2J"\nask npm test'`;
  const onOutput = (bytes: Uint8Array): void => {
    shown += Buffer.from(bytes).toString();
  };
  const connection = await stack.sandbox.terminal().attach({ cols: 80, rows: 24, command, env, onOutput });
  await expect.poll(() => shown).toContain("Your choice: ");
  connection.write("\r");
  await expect.poll(() => shown.split("Your choice: ")).toHaveLength(3);
  connection.write("1\r");
  await connection.ended();
  expect(shown).toContain("\\u001b[2J");
  expect(shown).toMatch(/yes\r\n$/);
});
