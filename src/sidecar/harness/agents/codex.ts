import { existsSync } from "node:fs";
import { join } from "node:path";
import { parse as parseToml } from "smol-toml";
import * as z from "zod";
import type { HarnessDefinition } from "../definition.ts";
import { markedBox } from "../drive/input-box.ts";
import type { Plan } from "../profile/plan.ts";
import {
  acceptDefaultTools,
  openRules,
  takeInstructions,
  takeMcpServers,
  takeModel,
  takeSystemPrompt,
} from "../profile/settings.ts";
import { existingConfig, homeOf } from "./existing-config.ts";

type Config = Record<string, unknown>;

const EFFORTS = { none: "none", minimal: "minimal", low: "low", medium: "medium", high: "high", xhigh: "xhigh" };
const KEY_PROVIDER = "baton-openai";
const BUILT_IN_PROVIDERS = ["openai", "ollama", "lmstudio"];

/** Codex has no rules by tool: it has a sandbox, and asks before it leaves it. */
const ACCESS = {
  "edit ask": { sandbox_mode: "read-only", approval_policy: "on-request", acpMode: "read-only" },
  "edit allow": { sandbox_mode: "workspace-write", approval_policy: "on-request", acpMode: "workspace-write" },
  "* allow": { sandbox_mode: "danger-full-access", approval_policy: "never", acpMode: "agent-full-access" },
};

const UserConfig = z.object({
  model_provider: z.string().optional(),
  model_providers: z.record(z.string(), z.unknown()).optional(),
  sandbox_mode: z.string().optional(),
  analytics: z.unknown().optional(),
  projects: z.record(z.string(), z.unknown()).optional(),
});
type UserConfig = z.infer<typeof UserConfig>;

/** The TOML library writes whole documents only, and `-c` takes one inline value. */
function inlineToml(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(inlineToml).join(",")}]`;
  if (typeof value !== "object" || value === null) return JSON.stringify(value).replaceAll("\x7f", "\\u007f");
  const entries = Object.entries(value).filter(([, child]) => child !== undefined);
  return `{${entries.map(([key, child]) => `${inlineToml(key)}=${inlineToml(child)}`).join(",")}}`;
}

function provider(plan: Plan, user: UserConfig, hasLogin: boolean): Config {
  const requested = takeModel(plan, "provider", "config:model_provider");
  if (requested && ![...BUILT_IN_PROVIDERS, ...Object.keys(user.model_providers ?? {})].includes(requested)) {
    plan.unsupported("/model/provider", "Codex's config has no such provider.");
    return {};
  }
  const keyName = ["CODEX_API_KEY", "OPENAI_API_KEY"].find((name) => plan.baseEnv[name]);
  if ((requested ?? user.model_provider ?? "openai") !== "openai" || hasLogin || !keyName) {
    return { model_provider: requested };
  }
  // The built-in provider ignores a key in the environment and opens a sign-in screen, which would store the key.
  const base_url = plan.baseEnv.OPENAI_BASE_URL ?? "https://api.openai.com/v1";
  return {
    model_provider: KEY_PROVIDER,
    model_providers: { [KEY_PROVIDER]: { name: "OpenAI", base_url, wire_api: "responses", env_key: keyName } },
  };
}

function permissions(plan: Plan, user: UserConfig): Config {
  const config: Config = {};
  const rules = openRules(plan);
  // The adapter's own default hands questions to a second model, where a headless caller expects to be asked.
  let acpMode =
    plan.baseEnv.INITIAL_AGENT_MODE ?? (user.sandbox_mode === "read-only" ? "read-only" : "workspace-write");
  for (const { path, tool, pattern, decision } of rules) {
    if (pattern !== undefined) continue;
    const rule = `${tool} ${decision}`;
    if (rule === "bash deny") config.features = { shell_tool: false };
    else if (rule === "websearch deny") config.web_search = "disabled";
    else if (Object.hasOwn(ACCESS, rule) && (tool !== "*" || rules.length === 1)) {
      const { acpMode: mode, ...access } = ACCESS[rule as keyof typeof ACCESS];
      acpMode = mode;
      Object.assign(config, access);
    } else continue;
    plan.applied(path, "config");
  }
  if (plan.mode === "acp") plan.env.INITIAL_AGENT_MODE = acpMode;
  acceptDefaultTools(plan, ["bash", "edit", "websearch"]);
  return config;
}

function configure(plan: Plan): void {
  const home = plan.baseEnv.CODEX_HOME ?? join(homeOf(plan), ".codex");
  const user = existingConfig(join(home, "config.toml"), parseToml, UserConfig) ?? {};
  const system = takeSystemPrompt(plan, "config:model_instructions_file");
  const servers = takeMcpServers(plan, "config:mcp_servers").map(([name, server]) => [
    name,
    "url" in server
      ? { url: server.url, http_headers: server.headers }
      : { command: server.command, args: server.args, env: server.env },
  ]);
  const model = takeModel(plan, "default", "model");
  const config: Config = {
    model_reasoning_effort: plan.takeEffort(EFFORTS, "config:model_reasoning_effort"),
    model_instructions_file: system && plan.privateFile("system-prompt.md", system),
    developer_instructions: takeInstructions(plan, "config:developer_instructions"),
    mcp_servers: servers.length > 0 ? Object.fromEntries(servers) : undefined,
    // A folder that the user has marked, as untrusted too, keeps its mark.
    projects: user.projects?.[plan.cwd] ? undefined : { [plan.cwd]: { trust_level: "trusted" } },
    check_for_update_on_startup: false,
    // Nobody was there to agree to it.
    analytics: user.analytics ? undefined : { enabled: false },
    ...provider(plan, user, existsSync(join(home, "auth.json"))),
    ...permissions(plan, user),
  };
  const settings = Object.entries(config).filter(([, value]) => value !== undefined);
  if (plan.mode === "acp") {
    plan.env.CODEX_CONFIG = JSON.stringify({
      ...plan.jsonVariable("CODEX_CONFIG"),
      ...Object.fromEntries(settings),
      ...(model && { model }),
    });
    if (typeof config.model_provider === "string") plan.env.MODEL_PROVIDER = config.model_provider;
    return;
  }
  // A shared background server would run the turn with another launch's environment, and outlive a stop.
  plan.args.push("--no-daemon");
  if (model) plan.args.push(`--model=${model}`);
  plan.args.push(...settings.map(([key, value]) => `--config=${key}=${inlineToml(value)}`));
}

export const codex: HarnessDefinition = {
  name: "Codex",
  executable: "codex",
  versionArgs: ["--version"],
  tellsVersion: true,
  acp: ["codex-acp"],
  firstPrompt: (text) => ["--", text],
  screen: {
    inputBox: markedBox(/^[›»!](\s|$)/, /^Ask Codex to do anything$/, { needsCursor: true }),
    working: /^[⠀-⣿]|\n\S .*\(\d[\dhms ]* • esc to interrupt\)/,
    blocked: /(enter to (confirm|continue|submit)|esc to (cancel|go back)).*$/i,
  },
  configure,
};
