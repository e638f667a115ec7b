import { join } from "node:path";
import * as z from "zod";
import type { HarnessDefinition } from "../definition.ts";
import { markedBox } from "../drive/input-box.ts";
import type { Plan } from "../profile/plan.ts";
import {
  acceptDefaultTools,
  acceptProvider,
  type Decision,
  openRules,
  takeInstructions,
  takeMcpServers,
  takeModel,
  takeSystemPrompt,
} from "../profile/settings.ts";
import { existingConfig, homeOf } from "./existing-config.ts";

const TOOLS = new Map(
  Object.entries({ bash: "Bash", edit: "Edit", read: "Read", webfetch: "WebFetch", websearch: "WebSearch" }),
);
const EFFORTS = { low: "low", medium: "medium", high: "high", xhigh: "xhigh" };
const STRICTNESS = ["allow", "ask", "deny"];
/** Claude Code remembers a decision about a key by this much of its end. */
const KEY_TAIL_CHARS = 20;

const State = z.object({
  hasCompletedOnboarding: z.boolean().optional(),
  customApiKeyResponses: z.record(z.string(), z.array(z.string())).optional(),
});

function skipFirstRun(plan: Plan, settings: Record<string, unknown>): void {
  const { CLAUDE_CONFIG_DIR, ANTHROPIC_API_KEY } = plan.baseEnv;
  const state = existingConfig(join(CLAUDE_CONFIG_DIR ?? homeOf(plan), ".claude.json"), JSON.parse, State);
  const decided = Object.values(state?.customApiKeyResponses ?? {}).flat();
  const keyIsNew = Boolean(ANTHROPIC_API_KEY) && !decided.includes(ANTHROPIC_API_KEY?.slice(-KEY_TAIL_CHARS) ?? "");
  // The first skips the question about the folder; the second, onboarding and the question about the key.
  plan.env.CLAUDE_CODE_SANDBOXED = "1";
  if (keyIsNew || !state?.hasCompletedOnboarding) plan.env.IS_DEMO = "1";
  if (keyIsNew) settings.apiKeyHelper = "printenv ANTHROPIC_API_KEY";
}

function permissions(plan: Plan, settings: Record<string, unknown>): void {
  const lists: Record<Decision, string[]> = { allow: [], ask: [], deny: [] };
  const rules = openRules(plan);
  for (const { path, tool, pattern, decision } of rules) {
    const name = TOOLS.get(tool);
    const general = rules.find((rule) => rule.tool === tool && rule.pattern === "*");
    if (tool === "*" && decision === "allow" && pattern === undefined && plan.mode === "tui") {
      if (process.getuid?.() === 0 && plan.baseEnv.IS_SANDBOX !== "1") {
        plan.unsupported(path, "Claude Code refuses to skip its checks as root.");
        continue;
      }
      settings.skipDangerousModePermissionPrompt = true;
      plan.args.push("--permission-mode=bypassPermissions");
      plan.applied(path, "argv:--permission-mode");
    } else if (general && STRICTNESS.indexOf(general.decision) > STRICTNESS.indexOf(decision)) {
      plan.unsupported(path, "In Claude Code a stricter rule for the whole tool always wins.");
    } else if (name && (pattern === undefined || tool === "bash")) {
      lists[decision].push(pattern === undefined || pattern === "*" ? name : `${name}(${pattern})`);
      plan.applied(path, "settings:permissions");
    }
  }
  if (Object.values(lists).flat().length > 0) settings.permissions = lists;
  acceptDefaultTools(plan, [...TOOLS.keys()]);
}

function configure(plan: Plan): void {
  const { CLAUDE_CODE_USE_BEDROCK, CLAUDE_CODE_USE_VERTEX } = plan.baseEnv;
  acceptProvider(plan, CLAUDE_CODE_USE_BEDROCK ? "bedrock" : CLAUDE_CODE_USE_VERTEX ? "vertex" : "anthropic");
  const isTui = plan.mode === "tui";
  const model = takeModel(plan, "default", isTui ? "argv:--model" : "env:ANTHROPIC_MODEL");
  if (model && isTui) plan.args.push(`--model=${model}`);
  else if (model) plan.env.ANTHROPIC_MODEL = model;
  const small = takeModel(plan, "small", "env:ANTHROPIC_DEFAULT_HAIKU_MODEL");
  if (small) plan.env.ANTHROPIC_DEFAULT_HAIKU_MODEL = small;
  const effort = plan.takeEffort(EFFORTS, "env:CLAUDE_CODE_EFFORT_LEVEL");
  if (effort) plan.env.CLAUDE_CODE_EFFORT_LEVEL = effort;

  const settings: Record<string, unknown> = {};
  permissions(plan, settings);
  const system = takeSystemPrompt(plan, "system-prompt");
  const append = takeInstructions(plan, "append-system-prompt");
  const servers = takeMcpServers(plan, "mcp-config").map(([name, { transport, enabled, ...server }]) => [
    name,
    { type: "url" in server ? "http" : "stdio", ...server },
  ]);
  const mcpServers = Object.fromEntries(servers);

  if (!isTui) {
    if (system) plan.sessionMeta.systemPrompt = append ? `${system}\n\n${append}` : system;
    else if (append) plan.sessionMeta.systemPrompt = { append };
    plan.sessionMeta.claudeCode = { options: { settings, mcpServers } };
    return;
  }
  skipFirstRun(plan, settings);
  const files = {
    settings: Object.keys(settings).length > 0 && JSON.stringify(settings),
    "system-prompt-file": system,
    "append-system-prompt-file": append,
    "mcp-config": servers.length > 0 && JSON.stringify({ mcpServers }),
  };
  for (const [flag, content] of Object.entries(files)) {
    if (content) plan.args.push(`--${flag}=${plan.privateFile(flag, content)}`);
  }
}

export const claudeCode: HarnessDefinition = {
  name: "Claude Code",
  executable: "claude",
  versionArgs: ["--version"],
  tellsVersion: true,
  acp: ["claude-agent-acp"],
  // Even after `--` it takes `update` for its subcommand, and looks for some flags anywhere. A space hides both.
  firstPrompt: (text) => ["--", /^(-|[a-z-]+$)/.test(text) ? ` ${text}` : text],
  screen: {
    inputBox: markedBox(/^[❯!](\s|$)/, /^Try ".*"$/),
    working: /^[◐-◓⠀-⣿]|esc to interrupt.*$/,
    blocked: /(enter to (confirm|select)|esc to cancel).*$/i,
  },
  configure,
};
