import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, it } from "vitest";
import type { Profile } from "../../src/protocol/profile.ts";
import { AGENTS, type Agent, MODEL_KEY, profileFor, startAgentStack } from "./support/agents.ts";
import { PATIENTLY, watch } from "./support/watch.ts";

const SHELL_TOOL = { "claude-code": "Bash", codex: "exec_command", opencode: "bash", gemini: "run_shell_command" };

const OWN_CONFIG: Record<Agent, [path: string, content: string]> = {
  "claude-code": [".claude/settings.json", '{ "spinnerTipsEnabled": false }\n'],
  codex: [".codex/config.toml", "hide_agent_reasoning = true\n"],
  opencode: [
    ".config/opencode/opencode.json",
    '{ "$schema": "https://opencode.ai/config.json", "share": "disabled" }\n',
  ],
  gemini: [
    ".gemini/settings.json",
    JSON.stringify({
      security: { auth: { selectedType: "gemini-api-key" } },
      general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
      privacy: { usageStatisticsEnabled: false },
    }),
  ],
};

describe.each(AGENTS)("a profile for %s", (harness) => {
  it("reaches the model, as the receipt says", async () => {
    await using stack = await startAgentStack();
    const { model, sandbox, sidecar } = stack;
    const hasEffort = harness === "claude-code" || harness === "codex";
    const hasMcp = harness !== "gemini";
    const marker = join(sidecar.home, "mcp-started");
    const profile: Profile = {
      harness,
      model: { ...profileFor(harness).model, ...(hasEffort && { reasoningEffort: "low" }) },
      prompt: {
        systemPrompt: "--You are a yak. {env:HOME}",
        appendSystemPrompt: "Hum.",
        instructions: ["Be a zebra."],
      },
      tools: { bash: false },
      ...(hasMcp && { mcp: { probe: { command: "sh", args: ["-c", 'touch "$MARKER"'], env: { MARKER: marker } } } }),
    };
    const session = await sandbox.start({ profile, initialPrompt: "update" });
    await using witness = await watch(session);
    await witness.shows("Answer: ok");

    const [request] = model.requests;
    const body = JSON.stringify(request?.body);
    expect(session.ref.preparationReceipt.axisResults.filter((row) => row.disposition !== "behavior")).toEqual([]);
    expect(request?.model).toBe("demo-model");
    expect(request?.userTexts.map((text) => text.trim())).toContain("update");
    expect(["--You are a yak. {env:HOME}", "Hum.", "Be a zebra."].filter((text) => !body.includes(text))).toEqual([]);
    expect(request?.toolNames).not.toContain(SHELL_TOOL[harness]);
    expect(JSON.stringify(request?.headers)).toContain(MODEL_KEY);
    if (hasEffort) expect(body).toContain('"effort":"low"');
    if (hasMcp) await expect.poll(() => existsSync(marker), PATIENTLY).toBe(true);
    expect(readdirSync(sidecar.workspace)).toEqual([]);
    expect(JSON.stringify(session.ref) + sidecar.log()).not.toContain(MODEL_KEY);
  });

  it("lets a command run unasked if it says so, and leaves the agent's own config alone", async () => {
    await using stack = await startAgentStack();
    const { sandbox, sidecar } = stack;
    const [name, content] = OWN_CONFIG[harness];
    const path = join(sidecar.home, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content);
    // Claude Code takes the namespace's user for root.
    await sandbox.admin.setEnv({ IS_SANDBOX: "1" }, { sessionId: "free" });
    const permissions = { "*": "allow" };
    const session = await sandbox.start({ sessionId: "free", profile: { ...profileFor(harness), permissions } });
    await using witness = await watch(session);
    await session.waitFor(["idle"]);
    await session.prompt("UNASKED RUN touch made.txt");
    await witness.shows("Ran it.");
    expect(readdirSync(sidecar.workspace)).toEqual(["made.txt"]);
    expect(readFileSync(path, "utf8")).toContain(content);
  });
});
