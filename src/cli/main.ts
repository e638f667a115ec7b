import { Command, CommanderError } from "commander";
import manifest from "../../package.json" with { type: "json" };
import { registerApprovals } from "./approvals.ts";
import { registerAttach } from "./attach/index.ts";
import { registerDriving } from "./driving.ts";
import { describeError, EXIT, EXIT_HELP, exitCodeOf, UsageError } from "./exit.ts";
import { registerFiles } from "./files.ts";
import { registerFleet } from "./fleet/index.ts";
import { registerInteractive } from "./interactive.ts";
import { registerMcp } from "./mcp/index.ts";
import { registerProcesses } from "./processes.ts";
import { registerRuns } from "./runs/index.ts";
import { registerShare } from "./share/index.ts";
import { registerSidecar } from "./sidecar.ts";
import { registerDeploy, registerUp } from "./up/index.ts";

// What is imported here is parsed by every command, so each one loads its heavy code inside its action.
const REGISTRATIONS: Record<string, ((program: Command) => void)[]> = {
  "Running Baton:": [registerUp, registerSidecar, registerDeploy],
  "Terminals:": [registerAttach, registerShare],
  "Agents and scripts:": [registerInteractive, registerRuns, registerDriving, registerMcp, registerApprovals],
  "The sandbox's machine:": [registerProcesses, registerFiles],
  "Operating a fleet:": [registerFleet],
};

const sentence = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

const program = new Command("baton")
  .description("A gateway for the shells and coding agents that run in sandboxes")
  .version(manifest.version)
  .enablePositionalOptions()
  .configureOutput({
    // The line could not be parsed, so its flags are not known.
    outputError: (text, write) =>
      write(
        process.argv.includes("--json")
          ? `${describeError(new UsageError(text.replace(/^error: /, "").trim()), true)}\n`
          : text,
      ),
  })
  .configureHelp({
    subcommandTerm: (command) => command.name(),
    styleCommandDescription: sentence,
    styleSubcommandDescription: sentence,
  })
  .exitOverride()
  .addHelpText("after", `\n${EXIT_HELP}`);
for (const [heading, registrations] of Object.entries(REGISTRATIONS)) {
  for (const register of registrations) register(program.commandsGroup(heading));
}

program.commandsGroup("Help:").helpCommand("help [command]", "show a command's options and examples");

let json = false;
program.hook("preAction", (_, command) => {
  json = command.opts().json === true;
});

// A reader such as `head` has seen enough.
process.stdout.on("error", (error: NodeJS.ErrnoException) => process.exit(error.code === "EPIPE" ? 0 : EXIT.failed));

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exit(error.exitCode === 0 ? 0 : EXIT.usage);
  process.stderr.write(`${describeError(error as Error, json)}\n`, () => process.exit(exitCodeOf(error as Error)));
}
