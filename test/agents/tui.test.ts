import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { AGENTS, profileFor, startAgentStack } from "./support/agents.ts";
import { PATIENTLY, watch } from "./support/watch.ts";

/** On a busy machine an agent can take longer to start than a prompt waits. That refusal alone says to try again. */
async function onceStarted<Value>(send: () => Promise<Value>): Promise<Value> {
  const untilMs = Date.now() + PATIENTLY.timeout;
  for (;;) {
    try {
      return await send();
    } catch (error) {
      if (!String(error).includes("not ready for a prompt. Try again.") || Date.now() > untilMs) throw error;
    }
  }
}

describe.each(AGENTS)("%s in its own TUI", (harness) => {
  it("starts from an empty home, takes a retried prompt once, changes hands, repaints and stops", async () => {
    await using stack = await startAgentStack();
    const { model, sandbox } = stack;
    const session = await sandbox.start({ profile: profileFor(harness), initialPrompt: "--help SAY first" });
    await using witness = await watch(session);

    // Sent at once, while the agent is still starting.
    const text = 'SAY second\n\n  日本語 😀 "quoted" $HOME\nlast line';
    const send = (): Promise<{ status: string }> => session.prompt(text, { operationId: "twice" });
    expect([(await onceStarted(send)).status, (await send()).status]).toEqual(["accepted", "replayed"]);
    await witness.shows("Answer: second");
    expect(await session.waitFor()).toEqual({ state: "idle" });

    const phone = await sandbox.session(session.id);
    await phone.claim("phone");
    await expect(session.prompt("SAY stale")).rejects.toMatchObject({ code: "STALE_STATE" });
    await phone.prompt("SAY third");
    await witness.shows("Answer: third");
    await phone.waitFor(["idle"]);
    // Claude Code puts tags around a paste.
    const turns = ["--help SAY first", text, "SAY third"].map((turn) => expect.stringContaining(turn));
    expect(model.turnsWith("SAY")).toEqual(turns);

    await using latecomer = await watch(session);
    await expect.poll(() => [latecomer.text(), witness.text()]).toSatisfy(([late, all]) => late === all);
    expect(latecomer.text()).toContain("Answer: third");

    expect(await phone.stop()).toMatchObject({ effect: "stopped" });
    expect(await session.status()).toMatchObject({ state: "exited", reason: "stopped" });
  });

  it("shows when it is working, idle or asking, and never has a prompt answer for it", async () => {
    await using stack = await startAgentStack();
    const { model, sandbox, sidecar } = stack;
    const session = await sandbox.start({ profile: profileFor(harness), initialPrompt: "HOLD" });
    await using witness = await watch(session);
    await expect.poll(() => model.holding, PATIENTLY).toBe(true);
    await session.waitFor(["working"]);
    await expect(session.waitFor(["idle"], { timeoutMs: 4000 })).rejects.toMatchObject({ code: "TIMEOUT" });
    model.release();
    expect(await session.waitFor()).toEqual({ state: "idle" });

    await session.prompt("RUN touch made.txt");
    expect(await session.waitFor()).toEqual({ state: "blocked", question: expect.stringContaining("touch made.txt") });
    await expect(session.prompt("yes")).rejects.toMatchObject({ code: "NOT_ACCEPTING_INPUT" });
    const made = join(sidecar.workspace, "made.txt");
    expect(existsSync(made)).toBe(false);
    (await session.attach()).write("\r");
    await witness.shows("Ran it.");
    expect(existsSync(made)).toBe(true);
  });

  it("keeps a draft out of prompts, and submits long ones and those that end in a completion", async () => {
    await using stack = await startAgentStack();
    const { model, sandbox } = stack;
    const session = await sandbox.start({ profile: profileFor(harness), cols: 150, rows: 40 });
    await using witness = await watch(session);
    await session.waitFor(["idle"]);
    (await session.attach()).write("\x1b[200~do not\ndelete it\x1b[201~");
    await witness.shows("delete it");
    await session.claim("api");
    await expect(session.prompt("SAY joined")).rejects.toMatchObject({ message: expect.stringContaining("draft") });
    await session.clearDraft();

    const long = Array.from({ length: 200 }, (_, line) => `${line} `.padEnd(79, "x")).join("\n");
    const texts = [`SAY long\n${long}`, "SAY slash C:\\", "SAY mention @", "SAY ask\n1. Yes\n2. No\nGo on? (y/n)"];
    for (const text of texts) {
      await session.prompt(text);
      await witness.shows(`Answer: ${text.split(/\s/)[1]}`);
      expect(await session.waitFor()).toEqual({ state: "idle" });
    }
    expect(model.turnsWith("SAY")).toEqual(texts.map((text) => expect.stringContaining(text)));
    expect(model.turnsWith("do not\ndelete")).toEqual([]);
  });
});
