import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import type { Grant, HeadlessRun, InteractionRequest } from "../../src/client/index.ts";
import { AGENTS, profileFor, startAgentStack } from "./support/agents.ts";
import { PATIENTLY } from "./support/watch.ts";

describe.each(AGENTS)("%s, headless", (harness) => {
  it("answers, asks before a command, obeys the answer, is cancelled, and keeps its conversation over a restart", async () => {
    await using stack = await startAgentStack();
    const { sandbox, sidecar, model } = stack;
    const made = (name: string): boolean => existsSync(join(sidecar.workspace, name));
    const turn = (text: string): Promise<HeadlessRun> =>
      sandbox.runs.dispatch(text, { profile: profileFor(harness), sessionId: "talk" });

    const first = await (await turn("SAY first-marker")).result();
    expect(first.error).toBeUndefined();
    expect(first.finalText).toContain("Answer: first-marker");

    for (const [name, grant] of [
      ["refused", "deny"],
      ["granted", "allow_once"],
    ] as const) {
      const asked: InteractionRequest[] = [];
      const onQuestion = (request: InteractionRequest): Grant => {
        asked.push(request);
        expect(made(name)).toBe(false);
        return grant;
      };
      const run = await turn(`RUN touch ${name}`);
      const outcome = await run.result({ onQuestion });
      expect(outcome.error).toBeUndefined();
      expect(asked).toHaveLength(1);
      expect(JSON.stringify([asked[0]?.title, asked[0]?.subject])).toContain(`touch ${name}`);
      expect(made(name)).toBe(grant !== "deny");
    }

    const held = await turn("HOLD held-marker");
    await expect.poll(() => model.holding, PATIENTLY).toBe(true);
    expect((await held.cancel()).effect).toBe("cancelled");
    model.release();

    await sidecar.kill("SIGTERM");
    await sidecar.restart();
    const last = await (await turn("SAY last-marker")).result();
    expect(last.error).toBeUndefined();
    expect(last.finalText).toContain("Answer: last-marker");
    expect(last.finalText).not.toContain("first-marker");
    const sent = model.requests
      .map((request) => JSON.stringify(request))
      .filter((text) => text.includes("last-marker"));
    expect(sent.some((text) => text.includes("first-marker"))).toBe(true);
  });
});
