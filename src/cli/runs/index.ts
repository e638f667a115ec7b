import { Argument, type Command } from "commander";
import type { Grant, Harness } from "../../client/index.ts";
import { UsageError } from "../exit.ts";
import { readProfile, textArgument } from "../input.ts";
import { operationOption } from "../interactive.ts";
import { plain, print, table } from "../output.ts";
import { connectSandbox, examples, type SandboxFlags, sandboxCommand } from "../target.ts";
import { describeQuestion, follow } from "./follow.ts";

type RunFlags = SandboxFlags & {
  id?: string;
  cwd?: string;
  model?: string;
  profile?: string;
  detach?: boolean;
  operationId?: string;
};

const GRANTS: Grant[] = ["allow_once", "allow_session", "allow_always", "deny"];

export function registerRuns(program: Command): void {
  sandboxCommand(program, "run <harness> <prompt>")
    .description("Run an agent with no terminal, and print its answer; - reads the prompt from standard input")
    .option("--id <session>", "the session, whose runs are turns of one conversation")
    .option("--cwd <folder>", "where it works")
    .option("--model <name>", "the agent's model")
    .option("--profile <file>", "a JSON profile: system prompt, permissions, files and the rest")
    .option("-d, --detach", "print the run's id and return")
    .addOption(operationOption())
    .addHelpText(
      "after",
      examples('baton run codex "Why does the build fail?" --id build', 'baton run cli-base "npm test" -d'),
    )
    .action(async (harness: Harness, prompt: string, flags: RunFlags) => {
      const { id: sessionId, operationId: executionId, cwd, model } = flags;
      const profile = flags.profile ? await readProfile(flags.profile) : undefined;
      const [text, sandbox] = await Promise.all([textArgument(prompt), connectSandbox(flags)]);
      const run = await sandbox.runs.dispatch(text, { harness, profile, model, cwd, sessionId, executionId });
      if (flags.detach) print(flags, { executionId: run.id, sessionId: run.sessionId }, () => plain(run.id));
      else await follow(run, flags, { cancelsOnInterrupt: true });
    });

  const runs = program.command("runs").description("List, follow, answer and cancel headless runs");

  sandboxCommand(runs, "ls [session]")
    .description("List the headless sessions, or one session's runs")
    .action(async (sessionId: string | undefined, flags: SandboxFlags) => {
      const sandbox = await connectSandbox(flags);
      if (sessionId === undefined) {
        return print(flags, await sandbox.runs.sessions(), (sessions) =>
          table(sessions, { SESSION: (s) => s.id, STATUS: (s) => s.status, LATEST: (s) => s.latestExecutionId }),
        );
      }
      print(flags, await sandbox.runs.list(sessionId), (executions) =>
        table(executions, {
          RUN: (run) => run.executionId,
          STATUS: (run) => run.status,
          STARTED: (run) => new Date(run.startedAt).toISOString(),
          EVENTS: (run) => run.eventCount,
        }),
      );
    });

  sandboxCommand(runs, "follow <run>")
    .description("Print a run from its beginning to its end; leaving does not cancel it")
    .action(async (executionId: string, flags: SandboxFlags) => {
      await follow(await (await connectSandbox(flags)).runs.get(executionId), flags, { cancelsOnInterrupt: false });
    });

  sandboxCommand(runs, "questions <run>")
    .description("List the questions that a run is waiting on")
    .action(async (executionId: string, flags: SandboxFlags) => {
      const run = await (await connectSandbox(flags)).runs.get(executionId);
      print(flags, await run.questions(), (all) =>
        all.map((each) => `${plain(each.id)}\n${describeQuestion(each)}`).join("\n\n"),
      );
    });

  sandboxCommand(runs, "answer <run> <question>")
    .description("Answer a run's question")
    .addArgument(new Argument("<grant>", "the answer").choices(GRANTS))
    .action(async (executionId: string, questionId: string, grant: Grant, flags: SandboxFlags) => {
      const run = await (await connectSandbox(flags)).runs.get(executionId);
      const question = (await run.questions()).find(({ id }) => id === questionId);
      if (!question) throw new UsageError("The run is not waiting on that question. See `baton runs questions`.");
      print(flags, await run.answer(question, grant), ({ deliveryState }) => deliveryState);
    });

  sandboxCommand(runs, "cancel <run>")
    .description("Cancel a run")
    .addOption(operationOption())
    .action(async (executionId: string, flags: RunFlags) => {
      const run = await (await connectSandbox(flags)).runs.get(executionId);
      print(flags, await run.cancel({ operationId: flags.operationId }), ({ effect }) => effect);
    });

  sandboxCommand(runs, "delete <session>")
    .description("End what a session holds, and erase its runs")
    .action(async (sessionId: string, flags: SandboxFlags) => {
      await (await connectSandbox(flags)).runs.deleteSession(sessionId);
      print(flags, { sessionId, deleted: true }, () => "");
    });
}
