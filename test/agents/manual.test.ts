import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { exampleEnv } from "../support/example.ts";
import { baton } from "../support/stack.ts";
import { type AgentStack, startAgentStack } from "./support/agents.ts";

// The commands that the manual opens with, as a person would type them.

async function cli(stack: AgentStack, ...args: string[]): Promise<string> {
  await using program = baton(args, { env: exampleEnv(stack), cwd: stack.sidecar.home });
  const { code, stdout, stderr } = await program.finished();
  expect(code, stdout + stderr).toBe(0);
  return stdout;
}

it("drives Claude Code from the command line, with the manual's profile", async () => {
  await using stack = await startAgentStack();
  const [, profile = ""] = /```json\n(.*?)```/s.exec(readFileSync("docs/profiles.md", "utf8")) ?? [];
  writeFileSync(join(stack.sidecar.home, "profile.json"), profile);
  await cli(stack, "start", "claude-code", "SAY first", "--id", "fix", "--profile", "profile.json");
  expect(await cli(stack, "wait", "fix")).toBe("idle\n");
  expect(await cli(stack, "screen", "fix")).toContain("Answer: first");
  expect(existsSync(join(stack.sidecar.workspace, "TASK.md"))).toBe(true);
  await cli(stack, "prompt", "fix", "SAY second");
  await cli(stack, "wait", "fix");
  expect(await cli(stack, "screen", "fix")).toContain("Answer: second");
  expect(await cli(stack, "stop", "fix")).toBe("stopped\n");
});

it("takes two headless turns with Codex from the command line", async () => {
  await using stack = await startAgentStack();
  // The stand-in finds no tools in a request for the default model, and so would take the turn for one for a title.
  const options = ["--id", "build", "--model", "demo-model"];
  expect(await cli(stack, "run", "codex", "SAY first", ...options)).toContain("Answer: first");
  const run = await cli(stack, "run", "codex", "SAY second", ...options, "--detach");
  expect(await cli(stack, "runs", "follow", run.trim())).toContain("Answer: second");
});
