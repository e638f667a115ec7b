import * as z from "zod";
import { SystemText } from "../../../protocol/fields.ts";
import { InlineResource } from "./inline-files.ts";
import { pointer } from "./leaves.ts";
import type { Plan } from "./plan.ts";

// Readers of the profile's parts. Each passes over what is already accounted for, so an operator's entry comes first.

export const Decision = z.enum(["allow", "ask", "deny"]);
export type Decision = z.infer<typeof Decision>;

const Strings = z.record(z.string(), z.string());
const enabled = z.boolean().optional();
const McpServer = z.union([
  z.strictObject({
    transport: z.literal("stdio").optional(),
    command: SystemText.min(1),
    args: z.array(SystemText).optional(),
    env: Strings.optional(),
    enabled,
  }),
  z.strictObject({ transport: z.literal("http").optional(), url: z.url(), headers: Strings.optional(), enabled }),
]);
export type McpServer = z.infer<typeof McpServer>;

/** Claims `path` for `mechanism`, unless it is taken. */
function claim(plan: Plan, path: string, mechanism: string): boolean {
  if (plan.finding(path)) return false;
  plan.applied(path, mechanism);
  return true;
}

export function takeModel(plan: Plan, key: "default" | "small" | "provider", mechanism: string): string | undefined {
  const name = plan.profile.model?.[key];
  const path = `/model/${key}`;
  if (name === undefined || !claim(plan, path, mechanism)) return undefined;
  if (!/^[^\s\p{Cc}]\P{Cc}*$/u.test(name))
    return void plan.unsupported(path, "It is blank or has a control character.");
  if (key === "default") plan.resolvedModel = name;
  return name;
}

/** For an agent that talks to one provider, whichever its settings name. */
export function acceptProvider(plan: Plan, inUse: string): void {
  if (plan.finding("/model/provider")) return;
  if (plan.profile.model?.provider === inUse) plan.applied("/model/provider", "provider-in-use");
  else plan.unsupported("/model/provider", "The harness is set up for another provider.");
}

export function takeSystemPrompt(plan: Plan, mechanism: string): string | undefined {
  const text = plan.profile.prompt?.systemPrompt;
  if (text === undefined || !claim(plan, "/prompt/systemPrompt", mechanism)) return undefined;
  return text.trim() ? text : void plan.unsupported("/prompt/systemPrompt", "A blank system prompt would be ignored.");
}

/** All that the profile adds to the system prompt, as one text. */
export function takeInstructions(plan: Plan, mechanism: string): string | undefined {
  const { prompt, resources } = plan.profile;
  const resource = resources?.instructions;
  const sources = {
    "/prompt/appendSystemPrompt": prompt?.appendSystemPrompt,
    "/prompt/instructions": prompt?.instructions?.join("\n"),
    "/resources/instructions":
      typeof resource === "string" ? resource : InlineResource.safeParse(resource).data?.content,
  };
  const texts = Object.entries(sources).filter(([path, text]) => text !== undefined && claim(plan, path, mechanism));
  return texts.flatMap(([, text]) => text || []).join("\n\n") || undefined;
}

export interface Rule {
  path: string;
  tool: string;
  /** For a rule about some of the tool's uses. */
  pattern?: string;
  decision: Decision;
}

/** The profile's permissions, and its switched-off tools as denials. The caller accounts for those that it applies. */
export function openRules(plan: Plan): Rule[] {
  const { permissions = {}, tools = {} } = plan.profile;
  const candidates = Object.entries(permissions).flatMap(
    ([tool, value]): { tool: string; pattern?: string; decision: unknown }[] =>
      typeof value === "object" && value !== null && !Array.isArray(value)
        ? Object.entries(value).map(([pattern, decision]) => ({ tool, pattern, decision }))
        : [{ tool, decision: value }],
  );
  const rules = candidates.flatMap(({ decision, ...rule }): Rule[] => {
    const path = pointer("/permissions", ...Object.values(rule));
    const parsed = Decision.safeParse(decision);
    if (!parsed.success || plan.finding(path)) return [];
    if (tools[rule.tool] !== false || parsed.data === "deny") return [{ ...rule, path, decision: parsed.data }];
    plan.unsupported(path, "The profile also switches this tool off.");
    return [];
  });
  const off = Object.keys(tools).filter((tool) => tools[tool] === false);
  return [...rules, ...off.map((tool): Rule => ({ path: pointer("/tools", tool), tool, decision: "deny" }))];
}

/** Switching on a tool that the agent has anyway needs nothing, and grants nothing. */
export function acceptDefaultTools(plan: Plan, names: string[]): void {
  for (const name of names)
    if (plan.profile.tools?.[name] === true) plan.applied(pointer("/tools", name), "built-in-tool");
}

export function takeMcpServers(plan: Plan, mechanism: string): [name: string, server: McpServer][] {
  return Object.entries(plan.profile.mcp ?? {}).flatMap(([name, value]): [string, McpServer][] => {
    const path = pointer("/mcp", name);
    const server = McpServer.safeParse(value).data;
    if (!server || !/^[\w-]+$/.test(name)) {
      plan.unsupported(path, "An MCP server needs a plain name, and a command or a URL.");
      return [];
    }
    plan.applied(path, server.enabled === false ? "left-out" : mechanism);
    return server.enabled === false ? [] : [[name, server]];
  });
}
