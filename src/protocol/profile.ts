import * as z from "zod";

export const Harness = z.enum([
  "cli-base",
  "claude-code",
  "codex",
  "opencode",
  "gemini",
  "acp",
  "kimi-code",
  "pi",
  "prime",
  "hermes",
  "openclaw",
  "nanoclaw",
  "amp",
  "factory-droids",
  "forge",
  "cursor",
]);
export type Harness = z.infer<typeof Harness>;

export const Effort = z.enum(["none", "minimal", "low", "medium", "high", "xhigh", "ultracode"]);
export type Effort = z.infer<typeof Effort>;

export const ModelName = z.string().max(500);
const Table = z.record(z.string(), z.json());
const List = z.array(z.json());
const TokenLimit = z.int().min(1);

export const Profile = z
  .strictObject({
    name: z.string(),
    description: z.string(),
    version: z.string(),
    tags: z.array(z.string()),
    prompt: z
      .strictObject({ systemPrompt: z.string(), appendSystemPrompt: z.string(), instructions: z.array(z.string()) })
      .partial(),
    model: z
      .strictObject({
        default: ModelName,
        small: ModelName,
        provider: ModelName,
        reasoningEffort: Effort,
        metadata: Table,
        maxVisibleOutputTokens: TokenLimit,
        maxReasoningTokens: TokenLimit,
        maxTotalOutputTokens: TokenLimit,
      })
      .partial(),
    permissions: Table,
    tools: Table,
    mcp: Table,
    connections: z.json(),
    subagents: Table,
    resources: z
      .strictObject({
        files: List,
        tools: List,
        skills: List,
        agents: List,
        commands: List,
        instructions: z.json(),
        failOnError: z.boolean(),
      })
      .partial(),
    hooks: Table,
    modes: Table,
    confidential: z.json(),
    metadata: Table,
    extensions: Table,
  })
  .partial()
  .extend({ harness: Harness });
export type Profile = z.infer<typeof Profile>;
