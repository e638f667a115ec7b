import { dirname, join } from "node:path";
import { stringify as stringifyToml } from "smol-toml";
import type { HarnessDefinition } from "../definition.ts";
import { markedBox } from "../drive/input-box.ts";
import type { Plan } from "../profile/plan.ts";
import {
  acceptDefaultTools,
  acceptProvider,
  openRules,
  takeInstructions,
  takeModel,
  takeSystemPrompt,
} from "../profile/settings.ts";
import { homeOf } from "./existing-config.ts";
import { yargsOption } from "./yargs.ts";

const TOOLS = new Map(
  Object.entries({
    "*": ["*"],
    bash: ["run_shell_command"],
    edit: ["replace", "write_file"],
    read: ["read_file", "read_many_files"],
    webfetch: ["web_fetch"],
    websearch: ["google_web_search"],
  }),
);
const DECISIONS = { allow: "allow", ask: "ask_user", deny: "deny" };

function permissions(plan: Plan, configDir: string): void {
  const rule = openRules(plan).flatMap(({ path, tool, pattern, decision }) => {
    const names = pattern === undefined ? TOOLS.get(tool) : undefined;
    if (!names) return [];
    plan.applied(path, "argv:--policy");
    const priority = tool === "*" ? 998 : 999;
    return names.map((toolName) => ({ toolName, decision: DECISIONS[decision], priority }));
  });
  acceptDefaultTools(plan, [...TOOLS.keys()]);
  if (rule.length === 0) return;
  // Naming any policy drops the user's own, unless they are named too.
  const policies = [join(configDir, "policies"), plan.privateFile("policy.toml", stringifyToml({ rule }))];
  plan.args.push(...policies.map((path) => `--policy=${path}`));
}

function configure(plan: Plan): void {
  const configDir = join(plan.baseEnv.GEMINI_CLI_HOME ?? homeOf(plan), ".gemini");
  const usesVertex = plan.baseEnv.GOOGLE_GENAI_USE_VERTEXAI === "true";
  acceptProvider(plan, usesVertex ? "vertex" : "google");
  const model = takeModel(plan, "default", "argv:--model");
  if (model) plan.args.push(yargsOption("--model", model));
  const system = takeSystemPrompt(plan, "env:GEMINI_SYSTEM_MD");
  if (system) plan.env.GEMINI_SYSTEM_MD = plan.privateFile("system-prompt.md", system);
  const instructions = takeInstructions(plan, "context-file");
  if (instructions) {
    // It reads GEMINI.md from a further folder, and asks first unless that folder is listed as trusted.
    const folder = dirname(plan.privateFile("context/GEMINI.md", instructions));
    const trusted = JSON.stringify({ [folder]: "TRUST_FOLDER", [plan.cwd]: "TRUST_FOLDER" });
    plan.env.GEMINI_CLI_TRUSTED_FOLDERS_PATH = plan.privateFile("trusted-folders.json", trusted);
    plan.args.push(`--include-directories=${folder}`);
  }
  permissions(plan, configDir);
  plan.args.push("--skip-trust");
  // Only its settings file can answer the sign-in question.
  if (usesVertex || plan.baseEnv.GEMINI_API_KEY) {
    const auth = { selectedType: usesVertex ? "vertex-ai" : "gemini-api-key" };
    const general = { enableAutoUpdate: false, enableAutoUpdateNotification: false };
    const settings = { security: { auth }, general, privacy: { usageStatisticsEnabled: false } };
    plan.seed(join(configDir, "settings.json"), `${JSON.stringify(settings, null, 2)}\n`);
  }
}

export const gemini: HarnessDefinition = {
  name: "Gemini CLI",
  executable: "gemini",
  versionArgs: ["--version"],
  tellsVersion: true,
  acp: ["gemini", "--acp"],
  firstPrompt: (text) => [yargsOption("--prompt-interactive", text)],
  screen: {
    inputBox: markedBox(/^(│ | )[>!*]( |$)/, /^\s*Type your message/),
    working: /^[✦⏲]|\n[⠀-⣿] .*\(esc to cancel, \d/,
    blocked: /^✋|(Use|Press) Enter to (select|submit).*(\n.*){0,3}$/,
  },
  configure,
};
