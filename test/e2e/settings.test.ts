import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { wireSession, wireSocket } from "../support/node-wire.ts";
import { startRelay, startStack } from "../support/stack.ts";
import { refusalOf } from "../support/wire.ts";
import { sandboxOf, watch } from "./sidecar/support.ts";

it("holds a session to its limit of viewers, and takes another once one has left", async () => {
  await using stack = await startStack({ settings: { BATON_MAX_VIEWERS: "2" } });
  const terminal = await sandboxOf(stack).createTerminal();
  using _first = await watch(terminal);
  using second = await watch(terminal);
  await expect(wireSocket(stack, wireSession(stack, terminal.id))).rejects.toThrow("429");
  second.connection.close();
  await expect.poll(async () => (await terminal.info()).viewers).toBe(1);
  using third = await watch(terminal);
  await third.shows("$");
});

it("holds an account to its limit of sandboxes, and takes another once one is deleted", async () => {
  await using stack = await startStack({ settings: { BATON_MAX_SANDBOXES: "1" } });
  const create = (): Promise<Response> => stack.gateway.fetch("/v1/sandboxes", { json: {} });
  expect(await refusalOf(create())).toBe("429 QUOTA_EXCEEDED");
  await sandboxOf(stack).delete();
  expect((await create()).status).toBe(201);
});

it("holds a terminal to the input queue that is set", async () => {
  await using stack = await startStack({ settings: { BATON_INPUT_QUEUE_BYTES: "4096" } });
  const terminal = sandboxOf(stack).terminal();
  using watched = await watch(terminal, { command: "stty raw -echo; echo reading; head -c 4096 | tr -d x; echo read" });
  await watched.shows("reading");
  await expect(terminal.input("y".repeat(4097))).rejects.toMatchObject({ code: "PAYLOAD_TOO_LARGE" });
  await terminal.input("x".repeat(4096));
  await watched.shows("reading\nread\n");
});

it("answers that it does not know at each deadline, and a retry finds that the work was done once", async () => {
  const deadlines = { BATON_START_DEADLINE_MS: "4000", BATON_SEND_DEADLINE_MS: "4000", BATON_CLOSE_DEADLINE_MS: "100" };
  await using stack = await startStack({ settings: deadlines });
  await using link = await startRelay(stack.gateway);
  await stack.sidecar.restart({ via: link });
  const session = wireSession(stack);
  // Its link outlasts this process, so the next start is forwarded before it is held up.
  await session.start();
  await session.lifecycleStop();
  await expect.poll(async () => (await session.status()).state).toBe("exited");

  async function whileStalled<Answer>(work: () => Promise<Answer>): Promise<Answer> {
    link.stall();
    return work().finally(() => link.heal());
  }
  const log = (): string => readFileSync(join(stack.sidecar.workspace, "log"), "utf8");

  const start = session.startRequest({ initialPrompt: "echo started >> log" }, "exec-2");
  expect(await whileStalled(() => refusalOf(session.call("POST", "", start)))).toBe("504 TIMEOUT");
  await session.start(start);
  await expect.poll(log).toBe("started\n");

  const prompt = session.promptRequest("echo prompted >> log");
  expect(await whileStalled(() => session.prompt(prompt))).toMatchObject({ status: "unknown", retryable: true });
  await expect.poll(log).toBe("started\nprompted\n");
  expect(await session.prompt(prompt)).toMatchObject({ status: "replayed" });

  const stop = session.stopRequest();
  expect(await whileStalled(() => session.stop(stop))).toMatchObject({ status: "unknown", effect: "unknown" });
  await expect.poll(() => session.stop(stop)).toMatchObject({ status: "replayed", effect: "stopped" });
  expect(log()).toBe("started\nprompted\n");
});
