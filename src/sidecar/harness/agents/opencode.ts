import type { ScreenView } from "../contracts.ts";
import type { HarnessDefinition } from "../definition.ts";
import type { InputBox } from "../drive/input-box.ts";
import type { Plan } from "../profile/plan.ts";
import {
  acceptDefaultTools,
  openRules,
  takeInstructions,
  takeMcpServers,
  takeModel,
  takeSystemPrompt,
} from "../profile/settings.ts";
import { yargsOption } from "./yargs.ts";

const TOOLS = ["bash", "edit", "read", "glob", "grep", "task", "skill", "question", "webfetch", "websearch"];
const PERMISSIONS = [...TOOLS, "external_directory", "doom_loop", "*"];

/** The box is a bar of `┃` that ends in `╹`: a blank row, the text, a blank row and the model's name. */
function inputBox({ lines, cursor }: ScreenView): InputBox | undefined {
  const bar = lines[cursor.y]?.indexOf("┃") ?? -1;
  if (bar < 0 || !cursor.visible) return undefined;
  let top = cursor.y;
  let bottom = cursor.y;
  while (lines[top - 1]?.[bar] === "┃") top -= 1;
  while (lines[bottom]?.[bar] === "┃") bottom += 1;
  const edge = /^ *╹▀*/.exec(lines[bottom] ?? "")?.[0];
  if (!edge) return undefined;
  const right = edge.endsWith("▀") ? edge.length : undefined;
  const rows = lines.slice(top + 1, bottom - 2).map((line) => line.slice(bar + 3, right).trimEnd());
  const text = rows.join("\n");
  const cursorAtStart = cursor.y === top + 1 && cursor.x === bar + 3;
  return { text: cursorAtStart && /^Ask anything/.test(text) ? "" : text, cursorAtStart };
}

/** opencode names a model `provider/model`, and passes over a name of any other form. */
function qualifiedModel(plan: Plan, key: "default" | "small"): string | undefined {
  const name = takeModel(plan, key, "config:model");
  const provider = plan.profile.model?.provider;
  if (!name) return undefined;
  if (provider) takeModel(plan, "provider", "config:model");
  const qualified = provider && !name.startsWith(`${provider}/`) ? `${provider}/${name}` : name;
  const isValid = qualified.includes("/");
  if (!isValid) plan.unsupported(`/model/${key}`, "opencode needs a provider with the model.");
  if (key === "default") plan.resolvedModel = isValid ? qualified : undefined;
  return isValid ? qualified : undefined;
}

function permissions(plan: Plan): Record<string, Record<string, string>> {
  const permission: Record<string, Record<string, string>> = {};
  const breadth = ({ tool, pattern = "*" }: { tool: string; pattern?: string }): number =>
    tool === "*" ? -1 : pattern.replaceAll("*", "").length;
  // The last rule that matches wins, and a profile's keys have no order, so the broadest go first.
  for (const { path, tool, pattern = "*", decision } of openRules(plan).sort((a, b) => breadth(a) - breadth(b))) {
    if (!PERMISSIONS.includes(tool)) continue;
    permission[tool] = { ...permission[tool], [pattern]: decision };
    plan.applied(path, "config:permission");
  }
  acceptDefaultTools(plan, TOOLS);
  // Some tools take a bare decision only.
  const flat = Object.entries(permission).map(([tool, rules]) => [
    tool,
    Object.keys(rules).join() === "*" ? rules["*"] : rules,
  ]);
  return Object.fromEntries(flat);
}

const isTable = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

function merged(base: unknown, over: unknown): unknown {
  if (Array.isArray(base) && Array.isArray(over)) return [...base, ...over];
  if (!isTable(base) || !isTable(over)) return over ?? base;
  const overs = Object.entries(over).map(([key, value]) => [key, merged(base[key], value)]);
  return Object.fromEntries([...Object.entries(base).filter(([key]) => !(key in over)), ...overs]);
}

function configure(plan: Plan): void {
  const model = qualifiedModel(plan, "default");
  const system = takeSystemPrompt(plan, "config:agent.build.prompt");
  const instructions = takeInstructions(plan, "config:instructions");
  const permission = permissions(plan);
  const servers = takeMcpServers(plan, "config:mcp").map(([name, server]) => [
    name,
    "url" in server
      ? { type: "remote", url: server.url, headers: server.headers }
      : { type: "local", command: [server.command, ...(server.args ?? [])], environment: server.env },
  ]);
  const config = {
    model,
    small_model: qualifiedModel(plan, "small"),
    // By file, since opencode expands `{env:…}` and `{file:…}` in the config's own text.
    agent: system && { build: { prompt: `{file:${plan.privateFile("system-prompt.md", system)}}` } },
    instructions: instructions && [plan.privateFile("instructions.md", instructions)],
    permission: Object.keys(permission).length > 0 ? permission : undefined,
    mcp: servers.length > 0 ? Object.fromEntries(servers) : undefined,
  };
  // This is the one layer that a project's own config cannot override.
  if (Object.values(config).some(Boolean)) {
    plan.env.OPENCODE_CONFIG_CONTENT = JSON.stringify(merged(plan.jsonVariable("OPENCODE_CONFIG_CONTENT"), config));
  }
  plan.env.OPENCODE_DISABLE_AUTOUPDATE = "1";
  if (model && plan.mode === "tui") plan.args.push(yargsOption("--model", model));
}

export const opencode: HarnessDefinition = {
  name: "opencode",
  executable: "opencode",
  versionArgs: ["--version"],
  tellsVersion: true,
  acp: ["opencode", "acp"],
  firstPrompt: (text) => [yargsOption("--prompt", text)],
  screen: {
    inputBox,
    working: /esc (again to )?interrupt.*(\n.*)?$/,
    blocked: /(Allow once {2}|enter (confirm|submit)|esc dismiss).*(\n.*)?$/,
  },
  configure,
};
