import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { Baton } from "../../src/client/index.ts";
import type { ErrorBody } from "../../src/protocol/errors.ts";
import { collect, deltaOf, runBody, streamed } from "../support/run-wire.ts";
import { firstEvent, type RunStack, startRunStack } from "../support/runs.ts";
import { type Call, okJson } from "../support/stack.ts";

let stack: RunStack;
beforeAll(async () => {
  stack = await startRunStack();
});
afterAll(() => stack[Symbol.asyncDispose]());

const shell = { harness: "cli-base" } as const;
const call = (path: string, init?: Call): Promise<Response> => stack.sidecar.fetch(path, init);
const stream = (json: object, executionId?: string, init?: Call): Promise<Response> =>
  call("/agents/run/stream", { json, headers: executionId ? { "x-execution-id": executionId } : {}, ...init });
const file = (name: string): string => join(stack.sidecar.workspace, name);

async function refusal(answer: Promise<Response>): Promise<string> {
  const response = await answer;
  const { code, message } = ((await response.json()) as ErrorBody).error;
  return `${response.status} ${code} ${message}`;
}

describe("a shell run", () => {
  it("streams the protocol's events, numbered from 1", async () => {
    const events = await collect(streamed(stream(runBody("s/1 é", "echo héllo"), "first")));
    const ids = { executionId: "first", sessionId: "s/1 é" };
    const part = { id: "prt-1-4", sessionID: "s/1 é", messageID: "msg-1-assistant", type: "text", text: "héllo\n" };
    expect(events.map(({ id }) => id)).toEqual([1, 2, 3, 4, 5, 6, 7]);
    expect(events.map(({ type, data }) => [type, data])).toEqual([
      ["execution.started", { ...ids, runControlRef: expect.objectContaining(ids) }],
      ["status", { ...ids, status: "started" }],
      ["status", { ...ids, status: "processing" }],
      ["message.part.updated", { ...ids, delta: "héllo\n", part }],
      ["status", { ...ids, status: "completed" }],
      ["result", { ...ids, finalText: "héllo\n", response: "héllo\n", success: true, exitCode: 0 }],
      ["done", { ...ids, status: "completed", success: true }],
    ]);
    for (const [path, headers] of [
      ["/agents/run/first/events?lastEventId=5", {}],
      ["/agents/events?sessionId=s%2F1%20%C3%A9&executionId=first&since=5", {}],
      ["/agents/run/first/events?lastEventId=1", { "last-event-id": "5" }],
    ] as const) {
      expect(await collect(streamed(call(path, { headers })))).toEqual(events.slice(5));
    }
    expect(await collect(streamed(call("/agents/run/first/events?lastEventId=7")))).toEqual([]);
    expect(await refusal(call("/agents/run/unknown/events"))).toMatch(/^404 EXECUTION_NOT_FOUND/);
  });

  it("keeps both outputs in order, takes CRLF, and fails with the exit code", async () => {
    const run = await stack.runs.dispatch(
      "\uFEFFecho a\r\necho b >&2\r\nprintf 'c\\342'; sleep .1; printf '\\224\\200'; exit 7\r\n",
      shell,
    );
    expect(await run.result()).toMatchObject({
      finalText: "a\nb\nc─",
      success: false,
      status: "failed",
      exitCode: 7,
      error: { code: "EXECUTION_FAILED", message: "The command exited with code 7." },
    });
  });

  it("ends although the command left a process holding its output", async () => {
    const { finalText } = await (await stack.runs.dispatch("sleep 600 & echo $!", shell)).result();
    process.kill(Number(finalText));
    expect(finalText).toMatch(/^\d+\n$/);
  });

  it("cuts the result event, and gives the whole text by turn and to a caller who waits", async () => {
    const whole = Array.from({ length: 20_000 }, (_, i) => `${i + 1}\n`).join("");
    const turn = "/messages/turns?sessionId=long&turnId=t1";
    expect((await call(turn)).status).toBe(204);
    const json = runBody("long", "seq 20000", "cli-base", { turnId: "t1" });
    const { data } = await okJson<{ data: { finalText: string; executionId: string } }>(call("/agents/run", { json }));
    expect(data.finalText).toBe(whole);
    expect(await okJson(call(turn))).toMatchObject({ turnId: "t1", sessionId: "long", result: { finalText: whole } });
    const result = await firstEvent(await stack.runs.get(data.executionId), "result");
    expect(result).toMatchObject({ finalText: whole.slice(0, 16_384), truncated: true });
    expect(await stack.runs.messages("long")).toMatchObject([
      { role: "user", turnId: "t1", parts: [{ text: "seq 20000" }] },
      { role: "assistant", truncated: true },
    ]);
  });

  it("fails clearly at the limit of its log, and stops the command", async () => {
    const { error, finalText } = await (
      await stack.runs.dispatch("echo $$; exec yes 0123456789abcdef", shell)
    ).result();
    expect(error?.code).toBe("OUTPUT_LIMIT_EXCEEDED");
    expect(finalText.length / 2 ** 20).toBeGreaterThan(14);
    expect(finalText.length / 2 ** 20).toBeLessThan(17);
    expect(() => process.kill(Number.parseInt(finalText, 10), 0)).toThrow("ESRCH");
  });
});

describe("admission", () => {
  it("runs once for racing and later requests with one execution id or turn id", async () => {
    const json = runBody("once", "echo x >> once", "cli-base", { turnId: "t" });
    const racing = ["once-1", "once-1", "once-1", undefined].map((id) => collect(streamed(stream(json, id))));
    const [first, ...others] = await Promise.all(racing);
    others.push(await collect(streamed(stream(json, "once-2"))));
    for (const events of others) expect(events).toEqual(first);
    expect(readFileSync(file("once"), "utf8")).toBe("x\n");
    expect(await stack.runs.list("once")).toHaveLength(1);
  });

  it("refuses a known id with other content, another ref or another session", async () => {
    const { ref } = await stack.runs.dispatch("true", { ...shell, sessionId: "known", executionId: "known-1" });
    const otherRef = { runControlRef: { ...ref, runId: "other" } };
    expect(await refusal(stream(runBody("known", "false"), "known-1"))).toMatch(/^409 .*other content/);
    expect(await refusal(stream(runBody("known", "true", "cli-base", otherRef)))).toMatch(/^409 .*another ref/);
    expect(await refusal(stream(runBody("else", "true"), "known-1"))).toMatch(/^409 .*another session/);
    expect(await refusal(stream(runBody("known", "true", "cli-base", otherRef), "known-2"))).toMatch(
      /^400 .*runControlRef/,
    );
  });

  it.each([
    [{ parts: [{ type: "text", text: "echo hi" }] }, /^400 INVALID_TEXT_PART parts.0/],
    [{ parts: [{ type: "text", text: "/w==" }] }, /^400 INVALID_TEXT_PART parts.0/],
    [{ parts: [{ type: "image", url: "x" }] }, /^400 INVALID_TEXT_PART parts.0/],
    [{ parts: [{ type: "text", text: "AA==" }] }, /^400 INVALID_TEXT_PART .*NUL/],
    [{ backend: { type: "hermes" } }, /^501 UNSUPPORTED hermes/],
    [{ backend: { type: "acp", profile: { harness: "pi" } } }, /^400 .*backend.type/],
    [{ backend: { type: "acp", model: { apiKey: "k" } } }, /^400 .*backend.model/],
    [{ backend: { type: "cli-base", profile: { mcp: { a: { command: "b" } } } } }, /^400 .*\/mcp\/a/],
    [{ backend: { profileSha256: "0".repeat(64) } }, /^409 PROFILE_NOT_CACHED/],
    [{ cwd: "missing" }, /^400 .*cwd/],
  ])("refuses %j and leaves no session", async (change, expected) => {
    expect(await refusal(stream(runBody("refused", "true", "cli-base", change), "refused-1"))).toMatch(expected);
    expect((await call("/agents/sessions/refused")).status).toBe(404);
    expect((await call("/agents/run/refused-1/events")).status).toBe(404);
  });

  it("applies a cached profile, and keeps a session's backend for its later turns", async () => {
    const resource = { kind: "inline", name: "note", content: "from the profile" };
    const profile = { harness: "cli-base", resources: { files: [{ path: "note.txt", resource }] } };
    const { sha256 } = await okJson<{ sha256: string }>(call("/agents/profiles", { json: { profile } }));
    const created = call("/agents/sessions", { json: { sessionId: "made", backend: { profileSha256: sha256 } } });
    expect(await okJson(created)).toEqual({ id: "made", status: "queued" });
    const run = await stack.runs.dispatch("cat note.txt", { sessionId: "made" });
    expect((await run.result()).finalText).toBe("from the profile");
  });

  it("gives a session one thing at a time", async () => {
    const run = await stack.runs.dispatch("sleep 600", { ...shell, sessionId: "one" });
    await expect(stack.sandbox.start({ ...shell, sessionId: "one" })).rejects.toMatchObject({ code: "CONFLICT" });
    await run.cancel();
    const session = await stack.sandbox.start({ ...shell, sessionId: "one" });
    await expect(stack.runs.dispatch("true", { ...shell, sessionId: "one" })).rejects.toMatchObject({
      code: "CONFLICT",
    });
    await stack.runs.deleteSession("one");
    expect((await session.status()).state).toBe("exited");
    const again = await stack.sandbox.start({ ...shell, sessionId: "one" });
    expect(again.save().control?.generation).toBe(2);
    await again.terminate();
  });

  it("refuses new runs while paused, and still replays and cancels", async () => {
    const run = await stack.runs.dispatch("sleep 600", shell);
    await stack.sandbox.admin.setPaused(true);
    try {
      await expect(stack.runs.dispatch("true", shell)).rejects.toMatchObject({ code: "INVALID_STATE" });
      expect((await stack.runs.dispatch("sleep 600", { ...shell, executionId: run.id })).ref).toEqual(run.ref);
      expect((await run.cancel()).effect).toBe("cancelled");
    } finally {
      await stack.sandbox.admin.setPaused(false);
    }
  });
});

describe("turns and cancels", () => {
  it("queues turns in order, and a cancel reaches only its own", async () => {
    const turn = (text: string) => stack.runs.dispatch(text, { ...shell, sessionId: "queue" });
    const first = await turn("echo 1 >> order; echo up; sleep 600");
    const second = await turn("echo 2 >> order");
    const third = await turn("echo 3 >> order; echo up; until [ -e go ]; do sleep .02; done");
    await firstEvent(first, "message.part.updated");
    expect(await okJson(call("/agents/sessions/queue"))).toEqual({
      id: "queue",
      status: "running",
      latestExecutionId: third.id,
      activeExecutionId: first.id,
      runControlRef: first.ref,
    });
    expect((await second.cancel()).effect).toBe("cancelled");
    expect(await first.cancel({ operationId: "c" })).toMatchObject({ status: "accepted", effect: "cancelled" });
    await firstEvent(third, "message.part.updated");
    expect(await first.cancel({ operationId: "c" })).toMatchObject({ status: "replayed", effect: "cancelled" });
    expect((await first.cancel()).effect).toBe("not_live");
    await expect(third.cancel({ operationId: "c" })).rejects.toMatchObject({ code: "IDEMPOTENCY_KEY_REUSED" });
    stack.release("go");
    expect((await third.result()).success).toBe(true);
    expect(readFileSync(file("order"), "utf8")).toBe("1\n3\n");
    expect((await stack.runs.list("queue")).map(({ status }) => status)).toEqual([
      "completed",
      "cancelled",
      "cancelled",
    ]);
  });

  it("interrupts all of a session's runs", async () => {
    const run = await stack.runs.dispatch("sleep 600", { ...shell, sessionId: "abort" });
    await stack.runs.dispatch("touch never", { sessionId: "abort" });
    expect(await okJson(call("/agents/run/cancel", { json: { sessionId: "abort" } }))).toEqual({ cancelled: true });
    expect(await okJson(call("/agents/sessions/abort/abort", { method: "POST" }))).toEqual({ cancelled: false });
    expect((await run.result()).status).toBe("cancelled");
    expect(existsSync(file("never"))).toBe(false);
  });

  it("cancels on a closed stream only if that request began the run and did not detach it", async () => {
    const text = "echo up; until [ -e closed ]; do sleep .02; done";
    const leave = async (answer: Promise<Response>): Promise<void> => {
      for await (const event of streamed(answer)) if (deltaOf(event)) break;
    };
    const held = streamed(stream(runBody("joined", text), "joined"));
    await held.next();
    await leave(stream(runBody("joined", text), "joined"));
    await leave(
      stream(runBody("detached", text), undefined, {
        headers: { "x-execution-id": "detached", "x-agent-detach": "true" },
      }),
    );
    await leave(stream(runBody("owned", text), "owned"));
    expect((await (await stack.runs.get("owned")).result()).status).toBe("cancelled");
    stack.release("closed");
    expect((await (await stack.runs.get("detached")).result()).status).toBe("completed");
    expect((await collect(held)).at(-1)?.data).toMatchObject({ status: "completed" });
  });

  it("erases a session's runs, and never runs a late retry", async () => {
    const options = { ...shell, sessionId: "erased", executionId: "erased-1" };
    const run = await stack.runs.dispatch("sleep 600", options);
    expect((await stack.runs.sessions()).map(({ id }) => id)).toContain("erased");
    await stack.runs.deleteSession("erased");
    await stack.runs.deleteSession("erased");
    expect((await stack.runs.sessions()).map(({ id }) => id)).not.toContain("erased");
    expect(await stack.runs.messages("erased")).toEqual([]);
    await expect(run.result()).rejects.toMatchObject({ code: "EXPIRED" });
    await expect(stack.runs.dispatch("sleep 600", options)).rejects.toMatchObject({ code: "EXPIRED" });
    const next = await stack.runs.dispatch("echo new", { ...shell, sessionId: "erased" });
    expect((await next.result()).finalText).toBe("new\n");
  });
});

describe("credentials", () => {
  const withToken = async (fields: object) => {
    const minted = await stack.sandbox.mintToken(fields);
    return {
      ...minted,
      runs: new Baton({ url: stack.gateway.url, token: minted.token }).sandbox(stack.sandbox.id).runs,
    };
  };

  it("holds a token to its session, and a reader to reading", async () => {
    const [own, other, reader, guarded] = await Promise.all([
      withToken({ sessionId: "mine" }),
      withToken({ sessionId: "theirs" }),
      withToken({ sessionId: "mine", access: "read-only" }),
      withToken({ sessionId: "mine", guard: true }),
    ]);
    const run = await own.runs.dispatch("echo mine", { ...shell, sessionId: "mine" });
    const read = await reader.runs.get(run.id);
    expect((await read.result()).finalText).toBe("mine\n");
    expect((await own.runs.sessions()).map(({ id }) => id)).toEqual(["mine"]);
    for (const refused of [
      () => other.runs.get(run.id),
      () => other.runs.messages("mine"),
      () => other.runs.dispatch("true", { ...shell, sessionId: "mine" }),
      () => guarded.runs.dispatch("true", { ...shell, sessionId: "mine" }),
      () => read.cancel(),
      () => own.runs.deleteSession("mine"),
    ]) {
      await expect(refused()).rejects.toMatchObject({ code: "FORBIDDEN" });
    }
    expect((await call(`/agents/run/${run.id}/events`, { token: other.token })).status).toBe(403);
    expect((await call(`/agents/events?sessionId=theirs&executionId=${run.id}`, { token: other.token })).status).toBe(
      404,
    );
  });

  it("closes a revoked token's open stream, and no other", async () => {
    const reader = await withToken({ sessionId: "revoked" });
    const run = await stack.runs.dispatch("echo up; until [ -e revoked ]; do sleep .02; done", {
      ...shell,
      sessionId: "revoked",
    });
    const kept = run.result();
    const onEvent = async ({ id }: { id: number }): Promise<void> => {
      if (id === 4) await stack.sandbox.admin.revoke({ tokenId: reader.tokenId });
    };
    await expect((await reader.runs.get(run.id)).result({ onEvent })).rejects.toMatchObject({ code: "TOKEN_REVOKED" });
    stack.release("revoked");
    expect((await kept).success).toBe(true);
  });

  it("is offered in the capabilities", async () => {
    expect(await okJson(call("/capabilities"))).toMatchObject({
      dispatch: { runControlRef: true },
      cancel: { idempotent: true },
      runs: { eventReplay: true },
      interactions: { responseDedupe: true },
    });
  });
});
