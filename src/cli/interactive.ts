import { type Command, InvalidArgumentError, Option } from "commander";
import type { AgentState, Harness, TerminalInfo } from "../client/index.ts";
import { readProfile, textArgument } from "./input.ts";
import { fields, plain, plainLines, print, table } from "./output.ts";
import { connectSandbox, examples, type SandboxFlags, sandboxCommand, wholeNumber } from "./target.ts";

export type WriteFlags = SandboxFlags & { take?: boolean; operationId?: string };
type StartFlags = WriteFlags & { id?: string; cwd?: string; model?: string; profile?: string; record?: boolean };

export const operationOption = (): Option => new Option("--operation-id <id>", "repeats with one id act only once");

/** A subcommand that writes to a process. Its action gets `WriteFlags`. */
export const writeCommand = (program: Command, nameAndArguments: string): Command =>
  sandboxCommand(program, nameAndArguments)
    .option("--take", "take control even if someone else has it")
    .addOption(operationOption());

const AWAITABLE = ["working", "idle", "blocked"];

function states(list: string): string[] {
  const words = list.split(",").map((word) => word.trim());
  if (words.every((word) => AWAITABLE.includes(word))) return words;
  throw new InvalidArgumentError(`The states are ${AWAITABLE.join(", ")}.`);
}

function stateOf({ isRunning, exitCode, exitSignal }: TerminalInfo): string {
  return isRunning ? "running" : `exited ${exitSignal ?? exitCode ?? ""}`.trim();
}

const holderOf = ({ holder }: TerminalInfo): string | undefined => holder?.subject ?? holder?.holderId;
const withQuestion = (text: string, agent?: AgentState): string =>
  agent?.question ? `${text}\n${plainLines(agent.question)}` : text;

export function registerInteractive(program: Command): void {
  sandboxCommand(program, "start <harness> [prompt]")
    .description("Start an agent in its own terminal, and print the session's id")
    .option("--id <session>", "the session's id")
    .option("--cwd <folder>", "where it starts")
    .option("--model <name>", "the agent's model")
    .option("--profile <file>", "a JSON profile: system prompt, permissions, files and the rest")
    .option("--record", "record its terminal")
    .addOption(operationOption())
    .addHelpText("after", examples('baton start claude-code "Fix the failing tests" --id fix', "baton start cli-base"))
    .action(async (harness: Harness, prompt: string | undefined, flags: StartFlags) => {
      const profile = flags.profile ? await readProfile(flags.profile) : {};
      const session = await (await connectSandbox(flags)).start({
        harness,
        profile: flags.model ? { ...profile, model: { ...profile.model, default: flags.model } } : profile,
        initialPrompt: prompt && (await textArgument(prompt)),
        sessionId: flags.id,
        cwd: flags.cwd,
        record: flags.record,
        operationId: flags.operationId,
      });
      await (await import("./claims.ts")).saveClaim(flags.state, session);
      print(flags, { sessionId: session.id, ref: session.ref }, ({ sessionId }) => plain(sessionId));
    });

  writeCommand(program, "prompt <session> <text>")
    .description("Submit a prompt to an agent, once; - reads it from standard input")
    .addHelpText("after", examples('baton prompt fix "Now update the changelog"', "baton prompt fix - < task.md"))
    .action(async (sessionId: string, argument: string, flags: WriteFlags) => {
      const [text, sandbox] = await Promise.all([textArgument(argument), connectSandbox(flags)]);
      const { underClaim } = await import("./claims.ts");
      const { status, operationId } = await underClaim(sandbox, sessionId, flags, (session) =>
        session.prompt(text, { operationId: flags.operationId }),
      );
      print(flags, { status, operationId }, () => status);
    });

  sandboxCommand(program, "wait <session>")
    .description("Wait until an agent is idle, or blocked on a question")
    .option("--for <states>", `any of ${AWAITABLE.join(", ")}, with commas between (default: idle,blocked)`, states)
    .option("--timeout <seconds>", "when to give up", wholeNumber)
    .addHelpText("after", examples("baton wait fix --timeout 600"))
    .action(async (sessionId: string, flags: SandboxFlags & { for?: AgentState["state"][]; timeout?: number }) => {
      const session = await (await connectSandbox(flags)).session(sessionId);
      const agent = await session.waitFor(flags.for, { timeoutMs: flags.timeout && flags.timeout * 1000 });
      print(flags, agent, () => withQuestion(agent.state, agent));
    });

  sandboxCommand(program, "ls")
    .description("List a sandbox's terminals")
    .action(async (flags: SandboxFlags) => {
      print(flags, await (await connectSandbox(flags)).listTerminals(), (terminals) =>
        table(terminals, {
          SESSION: ({ sessionId }) => sessionId,
          KIND: ({ kind }) => kind,
          STATE: stateOf,
          CONTROL: holderOf,
          VIEWERS: ({ viewers }) => viewers,
          COMMAND: ({ command, shell }) => command ?? shell,
        }),
      );
    });

  sandboxCommand(program, "status <session>")
    .description("Show what a session is doing, and who has control")
    .action(async (sessionId: string, flags: SandboxFlags) => {
      const sandbox = await connectSandbox(flags);
      const info = await sandbox.terminal(sessionId).info();
      const live = info.kind === "interactive" && info.isRunning;
      const agent = live ? await (await sandbox.session(sessionId)).agent() : undefined;
      print(flags, { ...info, agent }, () =>
        withQuestion(
          fields({
            Session: info.sessionId,
            State: stateOf(info),
            Agent: agent?.state,
            Control: holderOf(info),
            Viewers: info.viewers,
            Size: `${info.cols}x${info.rows}`,
            Command: info.command ?? info.shell,
            Folder: info.cwd,
            Started: info.createdAt,
          }),
          agent,
        ),
      );
    });

  writeCommand(program, "stop <session>")
    .description("End a session's process and all that it started")
    .option("--force", "with no claim, and even if the sandbox is offline")
    .action(async (sessionId: string, flags: WriteFlags & { force?: boolean }) => {
      const sandbox = await connectSandbox(flags);
      const terminal = sandbox.terminal(sessionId);
      const { kind, isRunning } = await terminal.info();
      let effect = isRunning ? "stopped" : "not_live";
      if (isRunning && kind === "plain") await terminal.delete();
      else if (isRunning && flags.force) ({ effect } = await (await sandbox.session(sessionId)).terminate());
      else if (isRunning) {
        const { underClaim } = await import("./claims.ts");
        ({ effect } = await underClaim(sandbox, sessionId, flags, (session) =>
          session.stop({ operationId: flags.operationId }),
        ));
      }
      print(flags, { effect }, () => (effect === "not_live" ? "It had already ended." : effect.replace("_", " ")));
    });
}
