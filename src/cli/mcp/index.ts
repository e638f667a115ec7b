import type { Command } from "commander";
import { examples, type SandboxFlags, sandboxCommand } from "../target.ts";

export type McpFlags = SandboxFlags & { unguarded?: boolean; session?: string[] };

export function registerMcp(program: Command): void {
  sandboxCommand(program, "mcp")
    .description("serve a sandbox's terminals to a model, over MCP on standard input and output")
    .option("--session <id...>", "also let it use these plain terminals, which it did not start")
    .option("--unguarded", "let it type anything, with no guard and no approvals")
    .addHelpText("after", examples("claude mcp add baton -- baton mcp"))
    .action(async (flags: McpFlags) => (await import("./server.ts")).serve(flags));
}
