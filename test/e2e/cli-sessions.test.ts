import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, it } from "vitest";
import { baton, cleanEnv, type Stack, startRelay, startStack } from "../support/stack.ts";
import { sandboxOf } from "../support/viewer.ts";

let stack: Stack;
beforeAll(async () => {
  stack = await startStack();
});
afterAll(() => stack[Symbol.asyncDispose]());

type Result = { code: number | null; stdout: string; stderr: string };

/** Finds the gateway and its key in `baton up`'s state, as a person's would. */
async function cli(args: string[], { input = "", env = {} } = {}): Promise<Result> {
  await using program = baton(args, {
    env: { ...cleanEnv(stack.sidecar.home), BATON_STATE_DIR: stack.gateway.stateDir, ...env },
  });
  program.child.stdin.end(input);
  return await program.finished();
}

it("starts, prompts once, reads and stops a session", async () => {
  expect(await cli(["start", "cli-base", "--id", "job", "--record"])).toMatchObject({ code: 0, stdout: "job\n" });
  const prompt = ["prompt", "job", "-", "--operation-id", "step-1"];
  expect((await cli(prompt, { input: "\ufeffecho x >> count\r\n" })).stdout).toBe("accepted\n");
  expect((await cli(prompt, { input: "echo x >> count\n" })).stdout).toBe("replayed\n");
  expect((await cli(["send", "job", "echo $((6 * 7))", "--until", "^42"])).stdout).toContain("42");
  expect(readFileSync(join(stack.sidecar.workspace, "count"), "utf8")).toBe("x\n");
  expect((await cli(["wait", "job"])).stdout).toBe("idle\n");
  expect((await cli(["wait", "--for", "blocked,idle", "job"])).stdout).toBe("idle\n");
  expect((await cli(["screen", "job"])).stdout).toContain("\n42\n");
  expect((await cli(["output", "job"])).stdout).toContain("\n42\n");
  expect(JSON.parse((await cli(["status", "job", "--json"])).stdout)).toMatchObject({
    sessionId: "job",
    isRunning: true,
  });
  expect((await cli(["stop", "job"])).stdout).toBe("stopped\n");
  expect((await cli(["recording", "job"])).stdout).toMatch(/^\{"version": ?2.*42\\r\\n/s);
  expect((await cli(["ls"])).stdout).toMatch(/^job +interactive +exited/m);
});

it("prints a question in its own lines", async () => {
  await using session = await sandboxOf(stack).start({ harness: "cli-base", initialPrompt: "read -p 'Go on? [y/N] '" });
  expect((await cli(["wait", session.id, "--for", "blocked"])).stdout).toMatch(/^blocked\n.*\nGo on\? \[y\/N]\n$/s);
});

it("takes control from someone else only with --take", async () => {
  await using session = await sandboxOf(stack).start({ harness: "cli-base" });
  const theirs = await session.claim("ada\x1b[2J");
  const refused = await cli(["prompt", session.id, "true"]);
  expect(refused.code).toBe(5);
  expect(refused.stderr).toContain("ada\\u001b[2J has control");
  expect((await cli(["status", session.id])).stdout).not.toContain("\x1b");
  expect(await theirs.isValid()).toBe(true);
  expect((await cli(["prompt", session.id, "true", "--take"])).code).toBe(0);
  expect(await theirs.isValid()).toBe(false);
});

it("pipes a script into a shell, and exits with its code", async () => {
  const result = await cli(["shell"], { input: "echo piped $((1 + 1))\nexit 9\n" });
  expect(result).toMatchObject({ code: 9, stdout: expect.stringContaining("piped 2"), stderr: "" });
});

it("shares a session by a link that attach can open", async () => {
  await using session = await sandboxOf(stack).start({ harness: "cli-base" });
  await session.release();
  const shared = await cli(["share", "--session", session.id]);
  expect(shared.stderr).toContain("Anyone with this link can type here");
  const guest = await cli(["attach", shared.stdout.trim()], {
    input: "exit 8\n",
    env: { BATON_STATE_DIR: stack.sidecar.home },
  });
  expect(guest.code).toBe(8);
  expect((await cli(["share", "--session", "mistyped"])).code).toBe(4);
});

it("shares a command from a script, until it ends or is interrupted", async () => {
  expect((await cli(["share", "--json", "--", "no-such-command"])).code).toBe(127);
  const env = { ...cleanEnv(stack.sidecar.home), BATON_STATE_DIR: stack.gateway.stateDir };
  await using sharing = baton(["share", "--json", "--watch", "--", "sleep", "600"], {
    env,
    cwd: stack.sidecar.workspace,
  });
  const { access, sandboxId } = await sharing.firstJsonLine<{ access: string; sandboxId: string }>();
  await sharing.kill("SIGINT");
  expect([access, (await stack.gateway.fetch(`/v1/sandboxes/${sandboxId}`)).status]).toEqual(["watch", 404]);
});

it("tells failures apart by exit code", async () => {
  const relay = await startRelay(stack.gateway);
  await relay[Symbol.asyncDispose]();
  const away = {
    BATON_GATEWAY: relay.url,
    BATON_API_KEY: stack.gateway.apiKey,
    BATON_SANDBOX: stack.sidecar.sandboxId,
  };
  expect((await cli(["ls", "--no-such-flag"])).code).toBe(2);
  expect((await cli(["ls", "--key", "wrong"])).code).toBe(3);
  const missing = await cli(["status", "nothing", "--json"]);
  expect([missing.code, JSON.parse(missing.stderr).error.code]).toEqual([4, "NOT_FOUND"]);
  const unknown = await cli(["start", "cli-base"], { env: away });
  expect(unknown).toMatchObject({ code: 6, stderr: expect.stringContaining("--operation-id session-") });
  expect(await cli(["shell"], { env: away })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("ECONNREFUSED"),
  });
  expect(unknown.stderr).not.toContain(stack.gateway.apiKey);
});

it.each([
  [["ls", "--no-such-flag", "--json"], "unknown option '--no-such-flag'"],
  [["token", "--json"], expect.stringContaining("Name the session")],
])("reports the wrong usage %j as JSON", async (args, message) => {
  const { code, stderr } = await cli(args);
  expect([code, JSON.parse(stderr)]).toEqual([2, { error: { code: "VALIDATION_ERROR", message } }]);
});

it("gives a command's help by either spelling", async () => {
  const [asked, flagged] = await Promise.all([cli(["help", "start"]), cli(["start", "--help"])]);
  expect(asked).toMatchObject({ code: 0, stdout: flagged.stdout });
});

it("never sends the local root key to another gateway", async () => {
  await using relay = await startRelay(stack.gateway);
  expect(await cli(["ls", "--gateway", relay.url])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("needs a credential"),
  });
  expect(relay.accepted).toBe(0);
});
