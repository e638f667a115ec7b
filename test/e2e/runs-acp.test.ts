import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import type { HeadlessRun, RunOutcome } from "../../src/client/index.ts";
import { processTable } from "../support/processes.ts";
import { collect, deltaOf, runBody } from "../support/run-wire.ts";
import { firstEvent, type RunStack, startRunStack } from "../support/runs.ts";
import { okJson } from "../support/stack.ts";

let stack: RunStack;
beforeAll(async () => {
  stack = await startRunStack();
});
afterAll(() => stack[Symbol.asyncDispose]());

const begin = (script: string, sessionId?: string): Promise<HeadlessRun> =>
  stack.runs.dispatch(script, { harness: "acp", sessionId });
const finish = async (script: string, sessionId?: string): Promise<RunOutcome> =>
  (await begin(script, sessionId)).result();
const isAlive = (pid: number): boolean => processTable().some((row) => row.pid === pid && !row.zombie);
const file = (name: string): string => join(stack.sidecar.workspace, name);
const answer = (sessionId: string, json: object): Promise<Response> =>
  stack.sidecar.fetch(`/agents/sessions/${sessionId}/interactions`, { json });

describe("an agent's turn", () => {
  it("gives text, reasoning, tool calls and usage, each within the clients' limits", async () => {
    const run = await begin('think hm\ntool 40000\nlong 20000\njson "\\ud83d"\njson "\\ude00\\ud83d!"');
    const events = await collect(run.events());
    const parts = events.flatMap((event) => (event.type === "message.part.updated" ? event.data.part : []));
    expect(parts[0]).toMatchObject({ type: "reasoning", text: "hm" });
    const tools = parts.filter((part) => part.type === "tool");
    expect(tools.map(({ state }) => state.status)).toEqual(["pending", "running", "completed"]);
    expect(tools[2]).toMatchObject({
      id: tools[0]?.id,
      tool: "read",
      state: { output: expect.stringMatching(/^x+…\[cut\]$/) },
    });
    JSON.stringify(events, (_, value) => {
      if (typeof value === "string") expect(value.length <= 16_384 && value.isWellFormed()).toBe(true);
      if (Array.isArray(value)) expect(value.length).toBeLessThanOrEqual(1024);
      return value;
    });
    const text = `${"a😀".repeat(20_000)}😀\uFFFD!`;
    expect(events.map(deltaOf).join("")).toBe(text);
    expect(await run.result()).toMatchObject({ finalText: text, usage: { inputTokens: 11, outputTokens: 7 } });
  });

  it("stores no write-only value, wherever the agent or a command shows it", async () => {
    await stack.sandbox.admin.setEnv({ MODEL_CREDENTIAL: "write-only-value" }, { sessionId: "spill" });
    const run = await begin("spill MODEL_CREDENTIAL", "spill");
    const { finalText } = await run.result({ onQuestion: () => "deny" });
    expect(finalText).toBe("[REDACTED] wr");
    const events = await collect(run.events());
    const parts = events.flatMap((event) => (event.type === "message.part.updated" ? event.data.part : []));
    expect(parts.map(({ type }) => type).join(" ")).toMatch(/^reasoning( text)+ tool$/);
    expect(JSON.stringify(events)).toContain("login [REDACTED]");
    expect(JSON.stringify(events)).not.toContain("write-only-value");

    const command = 'printf "%s API_KEY=an-example w" "$MODEL_CREDENTIAL"';
    const shell = await stack.runs.dispatch(command, { harness: "cli-base", sessionId: "spill" });
    expect((await shell.result()).finalText).toBe("[REDACTED] API_KEY=an-example w");
  });

  it("is not sent to an agent that speaks another version of ACP", async () => {
    await okJson(
      stack.gateway.fetch(`/v1/sandboxes/${stack.sidecar.sandboxId}/env`, {
        method: "PUT",
        json: { sessionId: "newer", env: { ACP_VERSION: "2" } },
      }),
    );
    const { error } = await finish("touch prompted", "newer");
    expect([error?.message, existsSync(file("prompted"))]).toEqual([
      expect.stringContaining("version 2 of ACP"),
      false,
    ]);
  });

  it("goes to the sandbox's first agent if no backend is named, never to a shell", async () => {
    expect((await (await stack.runs.dispatch("say hello")).result()).finalText).toBe("hello");
  });

  it.each([
    ["fail no credit", /The agent failed: no credit/],
    ["stop max_tokens", /limit of tokens/],
    ["crash MODEL_KEY", /exited with code 3 .* bad key \[REDACTED\]$/],
  ])("fails on %j with the cause, and the session goes on", async (script, message) => {
    await stack.sandbox.admin.setEnv({ MODEL_KEY: "a-secret-value" });
    const run = await begin(`say before\n${script}`);
    const failure = { code: "EXECUTION_FAILED", message: expect.stringMatching(message) };
    expect(await run.result()).toMatchObject({ finalText: "before", status: "failed", error: failure });
    expect((await finish("history", run.sessionId)).finalText).toContain("say before");
  });

  it("cancels through the agent, and ends the process of one that does not listen", async () => {
    const { finalText: pid } = await finish("pid", "cancel");
    for (const [step, keepsProcess] of [
      ["wait never", true],
      ["hang", false],
    ] as const) {
      const run = await begin(`say up\n${step}`, "cancel");
      await firstEvent(run, "message.part.updated");
      await run.cancel();
      expect((await run.result()).status).toBe("cancelled");
      expect((await finish("pid", "cancel")).finalText === pid).toBe(keepsProcess);
    }
    expect(isAlive(Number(pid))).toBe(false);
  });
});

describe("a conversation", () => {
  it("goes on through queued turns, a shell run and a new key, and not past an erasure", async () => {
    await begin("wait turns", "talk");
    await begin("say two", "talk");
    await stack.runs.dispatch("true", { harness: "cli-base", sessionId: "talk" });
    await stack.sandbox.admin.setEnv({ TURN_KEY: "newer" });
    const keyed = await begin("env TURN_KEY", "talk");
    stack.release("turns");
    expect((await keyed.result()).finalText).toBe("newer");
    expect(JSON.parse((await finish("history", "talk")).finalText)).toEqual([
      "wait turns",
      "say two",
      "env TURN_KEY",
      "history",
    ]);

    const pid = Number((await finish("pid", "talk")).finalText);
    await stack.runs.deleteSession("talk");
    await expect.poll(() => isAlive(pid)).toBe(false);
    expect((await finish("history", "talk")).finalText).toBe('["history"]');
  });
});

describe("a permission", () => {
  it("waits, shows in the summary and the log, and takes one answer", async () => {
    rmSync(file("answers"), { force: true });
    const run = await begin("ask npm test", "ask");
    const { request } = await firstEvent(run, "interaction");
    expect(request).toMatchObject({ title: "Run npm test?", subject: { type: "command", command: "npm test" } });
    expect(request.answerSpec.fields[0].options.map(({ value }) => value)).toEqual([
      "allow_once",
      "allow_session",
      "deny",
    ]);
    expect(await run.questions()).toEqual([request]);
    await expect
      .poll(() => okJson(stack.gateway.fetch("/v1/sessions?agent=blocked")))
      .toMatchObject({ sessions: [{ sessionId: "ask", kind: "headless", agent: { question: "Run npm test?" } }] });

    for (const data of [undefined, { grant: ["allow_always"] }, { grant: ["allow_once", "deny"] }]) {
      const refused = await answer("ask", { id: request.id, outcome: "accepted", data });
      expect(await refused.json()).toMatchObject({ error: { code: "INVALID_INTERACTION_ANSWER" } });
    }
    expect(existsSync(file("answers"))).toBe(false);

    const racing = await Promise.all([run.answer(request, "allow_session"), run.answer(request, "allow_session")]);
    expect(racing.map(({ status }) => status).sort()).toEqual(["accepted", "already_resolved_same"]);
    expect(racing.every(({ delivered }) => delivered)).toBe(true);
    await expect(run.answer(request, "deny")).rejects.toMatchObject({ code: "CONFLICT" });
    expect((await run.result()).finalText).toBe("for-now");
    expect(readFileSync(file("answers"), "utf8")).toBe("for-now\n");

    const log = async () => (await stack.sandbox.admin.events.page({ sessionId: "ask" })).events;
    await expect
      .poll(async () => (await log()).map(({ type }) => type))
      .toEqual(["run.admitted", "run.started", "interaction.asked", "interaction.answered", "run.ended"]);
    expect(JSON.stringify(await log())).not.toContain("npm test");
  });

  it.each([
    ["declined", "no"],
    ["cancelled", "cancelled"],
  ])("is not granted by the outcome %s, whatever its data", async (outcome, told) => {
    const run = await begin("ask rm");
    const { request } = await firstEvent(run, "interaction");
    await okJson(answer(run.sessionId, { id: request.id, outcome, data: { grant: ["allow_once"] } }));
    expect((await run.result()).finalText).toBe(told);
  });

  it("is withdrawn when its run is cancelled, or the agent stops asking", async () => {
    for (const script of ["ask rm", "ask-and-withdraw rm\nwait never"]) {
      const run = await begin(script);
      const { request } = await firstEvent(run, "interaction");
      if (script === "ask rm") await run.cancel();
      expect((await firstEvent(run, "interaction.cancel")).id).toBe(request.id);
      await expect(run.answer(request, "allow_once")).rejects.toMatchObject({ code: "INTERACTION_NOT_FOUND" });
      await run.cancel();
      expect((await run.result()).finalText).not.toContain("yes");
    }
  });

  it("is denied at once for a caller who takes no questions", async () => {
    const json = runBody("mute", "ask rm", "acp", { backend: { type: "acp", interactions: { permission: false } } });
    expect(await okJson(stack.sidecar.fetch("/agents/run", { json }))).toMatchObject({ data: { finalText: "no" } });
  });

  it("is put to the SDK's callback once, and not again on a replay", async () => {
    const run = await begin("ask one\nask two");
    const asked: string[] = [];
    const onQuestion = ({ title }: { title: string }) => (asked.push(title) === 1 ? "allow_once" : "deny");
    expect((await run.result({ onQuestion })).finalText).toBe("yesno");
    await run.result({ onQuestion });
    expect(asked).toEqual(["Run one?", "Run two?"]);
  });
});
