import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { digest } from "../../src/protocol/digest.ts";
import { StartRequest } from "../../src/protocol/interactive.ts";
import vectors from "../fixtures/vectors.json";
import { fakeTui } from "../support/fake-tui.ts";
import { wireSession, wireSocket } from "../support/node-wire.ts";
import { PROMPT, type Stack, startStack } from "../support/stack.ts";
import { refusalOf, tally, type WireSession } from "../support/wire.ts";

const lines = (stack: Stack, name: string): Promise<string[]> =>
  readFile(join(stack.sidecar.workspace, name), "utf8").then(
    (text) => text.split("\n").slice(0, -1),
    () => [],
  );

/** Appends a last line to the file and gives those before it. A shell runs its prompts in order, so none is still to come. */
async function settledLines(stack: Stack, session: WireSession, name: string): Promise<string[]> {
  const end = crypto.randomUUID();
  await session.prompt(session.promptRequest(`echo ${end} >> ${name}`));
  await expect.poll(() => lines(stack, name)).toContain(end);
  return (await lines(stack, name)).slice(0, -1);
}

describe("on one stack", () => {
  let stack: Stack;
  beforeAll(async () => {
    stack = await startStack();
  });
  afterAll(() => stack[Symbol.asyncDispose]());

  it("runs one process for 50 copies of a start, and one command for 50 copies of a prompt", async () => {
    const session = wireSession(stack, "review/ü 1");
    const start = session.startRequest({ initialPrompt: "echo started >> once" });
    await Promise.all(Array.from({ length: 50 }, () => session.start(start)));
    const prompt = session.promptRequest("echo prompted >> once");
    const acks = await Promise.all(Array.from({ length: 50 }, () => session.prompt(prompt)));
    expect(tally(acks.map(({ status }) => status))).toEqual({ accepted: 1, replayed: 49 });
    expect(await settledLines(stack, session, "once")).toEqual(["started", "prompted"]);
  });

  it("gives a receipt whose digests hold", async () => {
    const session = wireSession(stack);
    const request = session.startRequest({
      profile: { ...StartRequest.parse(vectors.starts[1]).profile, harness: "cli-base" },
    });
    const { ref, control } = await session.start(request);
    const { digest: stated, ...receipt } = ref.preparationReceipt;
    expect([stated, control.refDigest]).toEqual([digest(receipt), digest(ref)]);
    expect(receipt).toMatchObject({
      requestDigest: request.run.requestDigest,
      authoredProfileDigest: request.requestedProfileDigest,
    });
    expect(receipt.axisResults.map(({ axis, path }) => ({ axis, path }))).toEqual(vectors.axisPathsOfSecondStart);
  });

  it("lets nothing from a stale socket reach the process after a takeover", async () => {
    const session = wireSession(stack);
    const tui = fakeTui(stack.sidecar.workspace);
    const { ref, control } = await session.start(session.startRequest({ initialPrompt: tui.command }));
    await expect.poll(() => tui.entries("ready")).toHaveLength(1);
    const first = await wireSocket(stack, session);
    expect(await first.init({ incarnationId: ref.incarnationId, control })).toMatchObject({ restored: true });
    let letter = "a";
    const typing = setInterval(() => first.type(letter), 1);
    await expect.poll(() => tui.received()).toContain("aaa");

    const taken = await session.takeOver(1);
    letter = "x";
    first.type("x");
    const second = await wireSocket(stack, session);
    await second.init({ incarnationId: ref.incarnationId, control: taken });
    second.type("B");
    expect(await first.closed).toBe(1008);
    clearInterval(typing);
    second.type("C");
    await expect.poll(() => tui.received()).toContain("C");
    expect(tui.received()).toMatch(/^a+BC$/);
  });

  it("finishes a prompt that a takeover finds begun, and refuses one that is still waiting", async () => {
    const session = wireSession(stack);
    const tui = fakeTui(stack.sidecar.workspace, "--read-every-ms", "200");
    const { ref } = await session.start(session.startRequest({ initialPrompt: tui.command }));
    const text = "0123456789".repeat(1600);
    const begun = session.prompt(session.promptRequest(text));
    await expect.poll(() => tui.received()).not.toBe("");
    const waiting = session.call("POST", "/prompt", session.promptRequest("never"));
    const control = await session.takeOver(1);
    const holder = await wireSocket(stack, session);
    await holder.init({ incarnationId: ref.incarnationId, control });
    holder.type("Z");

    expect((await begun).status).toBe("accepted");
    expect(await refusalOf(waiting)).toBe("409 STALE_STATE");
    await expect.poll(() => tui.received()).toContain("Z");
    expect(tui.received()).toBe(`\x1b[200~${text}\x1b[201~\rZ`);
    expect(tui.submissions()).toEqual([text]);
  });

  it("reports how a process ended", async () => {
    const [exits, stops] = [wireSession(stack), wireSession(stack)];
    await exits.start(exits.startRequest({ initialPrompt: "exit 7" }));
    await expect.poll(() => exits.status()).toMatchObject({ state: "exited", reason: "exited", exitCode: 7 });
    await stops.start();
    const ack = await stops.lifecycleStop();
    expect(ack).toMatchObject({ status: "accepted", effect: "stopped" });
    expect(await stops.lifecycleStop()).toEqual({ ...ack, status: "replayed" });
    expect(await stops.status()).toMatchObject({ state: "exited", reason: "stopped" });
  });
});

it("keeps the same process, claim and ledger through kill -9 of the gateway", async () => {
  await using stack = await startStack();
  const session = wireSession(stack);
  const started = await session.start();
  const prompt = session.promptRequest("echo $$ >> pids");
  expect((await session.prompt(prompt)).status).toBe("accepted");
  await stack.gateway.restart();

  expect((await session.prompt(prompt)).status).toBe("replayed");
  expect(await session.start()).toEqual(started);
  await session.prompt(session.promptRequest("echo $$ >> pids"));
  const pids = await settledLines(stack, session, "pids");
  expect(pids).toEqual([expect.stringMatching(/^\d+$/), pids[0]]);
  const socket = await wireSocket(stack, session);
  await socket.init({ incarnationId: started.ref.incarnationId, control: started.control });
  await socket.shows(`${PROMPT}echo $$ >> pids`);
});

it("reports a killed sidecar's process as lost, and does not launch it again", async () => {
  await using stack = await startStack();
  const session = wireSession(stack);
  const start = session.startRequest({ initialPrompt: "echo launched >> launches" });
  const { ref, control } = await session.start(start);
  const socket = await wireSocket(stack, session);
  await socket.init({ incarnationId: ref.incarnationId, control });
  await expect.poll(() => lines(stack, "launches")).toHaveLength(1);
  await stack.sidecar.restart();

  await expect.poll(() => session.status()).toMatchObject({ state: "exited", reason: "lost" });
  expect([await socket.next("exit"), await socket.closed]).toEqual([{ type: "exit" }, 1000]);
  expect(await session.start(start)).toMatchObject({ state: "exited", reason: "lost", ref });
  await session.start(session.startRequest({}, "exec-2"));
  expect(await settledLines(stack, session, "launches")).toEqual(["launched"]);
});
