import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { Baton, type RunEvent } from "../../src/client/index.ts";
import { collect, deltaOf } from "../support/run-wire.ts";
import { firstEvent, startRunStack } from "../support/runs.ts";
import { startRelay } from "../support/stack.ts";

const numbers = (count: number): number[] => Array.from({ length: count }, (_, index) => index + 1);

it("loses, doubles and reorders none of 10,000 events with the client, the link and the gateway each cut", async () => {
  await using stack = await startRunStack({ relayed: true });
  await using front = await startRelay(stack.gateway);
  const { gateway, sidecar, link, release } = stack;
  const written = (name: string) => expect.poll(() => existsSync(join(sidecar.workspace, name))).toBe(true);
  const { runs } = new Baton({ url: front.url, apiKey: gateway.apiKey }).sandbox(sidecar.sandboxId);
  const stretches = numbers(5).map((n) => `wait go-${n}\ncount ${n * 2000 - 1999} ${n * 2000}\ntouch wrote-${n}`);
  const run = await runs.dispatch(stretches.join("\n"), { harness: "acp" });

  // Each fault comes as the reader gets this number, and the next stretch is written during it.
  const faults: Record<string, () => Promise<void>> = {
    async "1500\n"() {
      front.cut();
      release("go-2");
    },
    async "4000\n"() {
      link.blackhole();
      release("go-3");
      await written("wrote-3");
      link.refuse();
      link.heal();
    },
    async "6000\n"() {
      release("go-4");
    },
    async "6001\n"() {
      await gateway.kill();
      release("go-5");
      await written("wrote-5");
      await gateway.restart();
    },
  };
  release("go-1");
  const seen: RunEvent[] = [];
  for await (const event of run.events()) {
    seen.push(event);
    await faults[deltaOf(event)]?.();
  }

  expect(seen.map(deltaOf).filter(Boolean)).toEqual(numbers(10_000).map((number) => `${number}\n`));
  expect(seen.map(({ id }) => id)).toEqual(numbers(10_006));
  expect(seen.at(-1)?.data).toMatchObject({ status: "completed" });
  await sidecar.kill();
  expect(await collect(run.events())).toEqual(seen);
  expect(await collect(run.events({ since: 4321 }))).toEqual(seen.slice(4321));
  expect(await collect(run.events({ since: seen.length }))).toEqual([]);
});

it("delivers a cancel and an answer that were given while the sidecar was away", async () => {
  await using stack = await startRunStack({ relayed: true });
  const asking = await stack.runs.dispatch("ask npm test", { harness: "acp" });
  const sleeping = await stack.runs.dispatch("sleep 600", { harness: "cli-base" });
  const { request } = await firstEvent(asking, "interaction");
  stack.link.refuse();
  await stack.gateway.restart();
  expect(await asking.answer(request, "allow_once")).toMatchObject({ deliveryState: "pending", delivered: false });
  expect((await sleeping.cancel()).effect).toBe("cancel_requested");
  stack.link.heal();
  expect((await asking.result()).finalText).toBe("yes");
  expect((await sleeping.result()).status).toBe("cancelled");
  expect(await asking.answer(request, "allow_once")).toMatchObject({
    status: "already_resolved_same",
    delivered: true,
  });
});

it.each(["SIGKILL", "SIGTERM"] as const)("ends runs as interrupted after %s, and repeats none", async (signal) => {
  await using stack = await startRunStack();
  const options = { harness: "cli-base", sessionId: "s", executionId: "cut" } as const;
  const text = "echo x >> ran; echo up; sleep 600";
  const running = await stack.runs.dispatch(text, options);
  const queued = await stack.runs.dispatch("echo y >> ran", { sessionId: "s" });
  await firstEvent(running, "message.part.updated");
  await stack.sidecar.kill(signal);
  await stack.sidecar.restart();
  for (const run of [running, queued, await stack.runs.dispatch(text, options)]) {
    expect(await run.result()).toMatchObject({ status: "failed", error: { code: "EXECUTION_INTERRUPTED" } });
  }
  expect((await (await stack.runs.dispatch("cat ran", { sessionId: "s" })).result()).finalText).toBe("x\n");
});

it("takes a conversation up after a restart, or says that it is lost and does not send the prompt", async () => {
  await using stack = await startRunStack();
  const finish = async (harness: "acp" | "pi" | "amp", script: string) =>
    (await stack.runs.dispatch(script, { harness, sessionId: harness })).result();
  for (const harness of ["acp", "pi", "amp"] as const) await finish(harness, "say one");
  await stack.sidecar.restart();
  expect((await finish("acp", "history")).finalText).toBe('["say one","history"]');
  expect((await finish("pi", "history")).finalText).toBe('["say one","history"]');
  expect((await finish("amp", "touch sent")).error?.code).toBe("CONVERSATION_LOST");
  expect(existsSync(join(stack.sidecar.workspace, "sent"))).toBe(false);
  expect((await finish("amp", "history")).finalText).toBe('["history"]');
});

it("finishes admitted runs when draining, admits no more, and then exits", async () => {
  await using stack = await startRunStack();
  await (await stack.runs.dispatch("say idle", { harness: "acp" })).result();
  await stack.runs.dispatch("wait go", { harness: "acp", sessionId: "s" });
  const queued = await stack.runs.dispatch("echo done > out", { harness: "cli-base", sessionId: "s" });
  await stack.sandbox.admin.drain();
  await expect(stack.runs.dispatch("true", { sessionId: "s" })).rejects.toMatchObject({ code: "INVALID_STATE" });
  stack.release("go");
  expect((await stack.sidecar.program.exited).code).toBe(0);
  expect((await queued.result()).success).toBe(true);
  expect(readFileSync(join(stack.sidecar.workspace, "out"), "utf8")).toBe("done\n");
});

it("holds a run to the gateway's idle timeout", async () => {
  await using stack = await startRunStack({ settings: { BATON_IDLE_TIMEOUT_SECONDS: "1" } });
  const run = await stack.runs.dispatch("sleep 600", { harness: "cli-base" });
  expect((await run.result()).error).toMatchObject({ code: "TIMEOUT", message: expect.stringContaining("idle") });
});
