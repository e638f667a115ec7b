import type { Command } from "commander";
import { detachKeyOption } from "../attach/index.ts";
import { UsageError } from "../exit.ts";
import { connectSandbox, examples, type SandboxFlags, sandboxCommand, wholeNumber } from "../target.ts";

export type ShareFlags = SandboxFlags & {
  session?: string;
  watch?: boolean;
  minutes?: number;
  name?: string;
  detachKey: string;
};

export function registerShare(program: Command): void {
  sandboxCommand(program, "share [command...]")
    .description("Run a command on this machine, and print a link that opens it in a browser")
    .option("--session <id>", "share a session that already runs, in place of a command")
    .option("--watch", "the link can only watch")
    .option("--minutes <number>", "how long the link lasts (default: 480)", wholeNumber)
    .option("--name <name>", "what to call those who open the link")
    .addOption(detachKeyOption())
    .passThroughOptions()
    .addHelpText(
      "after",
      examples("baton share -- claude", "baton share --watch -- npm test", "baton share --session fix --minutes 30"),
    )
    .action(async (words: string[], flags: ShareFlags) => {
      if (flags.session === undefined) {
        process.exitCode = await (await import("./command.ts")).shareCommand(words, flags);
        return;
      }
      if (words.length > 0) throw new UsageError("Give a command or --session, not both.");
      const terminal = (await connectSandbox(flags)).terminal(flags.session);
      // A link to a mistyped id would open a new shell.
      await terminal.info();
      await (await import("./link.ts")).printLink(terminal, "that sandbox", flags);
    });
}
