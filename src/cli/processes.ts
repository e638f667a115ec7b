import { isUtf8 } from "node:buffer";
import { once } from "node:events";
import { buffer } from "node:stream/consumers";
import { type Command, InvalidArgumentError } from "commander";
import type { Process, SpawnOptions } from "../client/processes.ts";
import type { ProcessInfo, SignalRequest } from "../protocol/processes.ts";
import { EXIT, UsageError } from "./exit.ts";
import { note, print, table } from "./output.ts";
import { connectSandbox, examples, type SandboxFlags, sandboxCommand, wholeNumber } from "./target.ts";

type ExecFlags = SandboxFlags & {
  cwd?: string;
  env?: Record<string, string>;
  stdin?: boolean;
  timeout?: number;
  detach?: boolean;
  operationId?: string;
  approval?: string;
};

/** As timeout(1) reports it. */
const EXIT_TIMED_OUT = 124;

function variable(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const at = text.indexOf("=");
  if (at < 1) throw new InvalidArgumentError("It must be NAME=value.");
  return { ...earlier, [text.slice(0, at)]: text.slice(at + 1) };
}

export function registerProcesses(program: Command): void {
  sandboxCommand(program, "exec <command...>")
    .description("run a command with no terminal, and exit with its code")
    .passThroughOptions()
    .option("--cwd <folder>", "where to run it; by default the workspace")
    .option("-e, --env <NAME=value>", "set a variable; may be repeated", variable)
    .option("-i, --stdin", "give it this command's standard input, as text")
    .option("--timeout <seconds>", `stop it after this long, and exit with ${EXIT_TIMED_OUT}`, wholeNumber)
    .option("-d, --detach", "print its pid and leave it running")
    .option("--operation-id <id>", "a repeat with the same id joins the first run")
    .option("--approval <id>", "with a guarded token: the approval for this command")
    .addHelpText("after", "\nOne argument is a line for the shell. Several are a program and its arguments.")
    .addHelpText(
      "after",
      examples("baton exec npm test", "baton exec 'du -sh * | sort -h'", "baton exec -d npm run dev"),
    )
    .action(exec);

  const group = program.command("process").description("list, follow and signal the processes of `baton exec`");
  sandboxCommand(group, "ls")
    .description("list them")
    .action(async (flags: SandboxFlags) => {
      const processes = await (await connectSandbox(flags)).processes.list();
      print(flags, processes, (rows) =>
        table(rows, {
          PID: (row) => row.pid,
          STATE: stateOf,
          STARTED: (row) => row.startedAt,
          COMMAND: (row) => row.command,
        }),
      );
    });
  sandboxCommand(group, "logs")
    .description("print a process's output from the start until it exits, and exit with its code")
    .argument("<pid>", "its pid", wholeNumber)
    .action(async (pid: number, flags: SandboxFlags) =>
      follow((await connectSandbox(flags)).processes.get(pid), flags),
    );
  sandboxCommand(group, "kill")
    .description("signal a process and all that it started")
    .argument("<pid>", "its pid", wholeNumber)
    .option("--signal <name>", "the signal", "TERM")
    .option("--no-tree", "signal only the process itself")
    .action(async (pid: number, flags: SandboxFlags & { signal: string; tree: boolean }) => {
      const signal = flags.signal.toUpperCase().replace(/^(SIG)?/, "SIG") as SignalRequest["signal"];
      await (await connectSandbox(flags)).processes.get(pid).kill(signal, { tree: flags.tree });
      print(flags, { pid, signal }, () => "");
    });
}

const stateOf = ({ running, timedOut, exitSignal, exitCode }: ProcessInfo): string =>
  running ? "running" : timedOut ? "timed out" : (exitSignal ?? `exited ${exitCode}`);

async function exec(words: string[], flags: ExecFlags): Promise<void> {
  const { cwd, env, operationId, timeout = 0 } = flags;
  const { processes } = await connectSandbox(flags);
  const options: SpawnOptions = { cwd, env, operationId, timeoutMs: timeout * 1000 };
  if (flags.token && (await import("../protocol/tokens.ts")).readToken(flags.token)?.token.guard) {
    if (flags.stdin || flags.detach || operationId)
      throw new UsageError("A guarded token cannot use --stdin, --detach or --operation-id.");
    const { shellLine } = await import("../protocol/processes.ts");
    const line = words.length === 1 ? (words[0] as string) : shellLine(words);
    const result = await processes.exec(line, { cwd, env, timeoutMs: options.timeoutMs, approval: flags.approval });
    if (flags.json) print(flags, result, String);
    else for (const channel of ["stdout", "stderr"] as const) process[channel].write(result[channel]);
    if (result.truncated) note("baton: the beginning of the output was dropped.");
    process.exitCode = result.exitCode || (result.truncated ? EXIT.failed : 0);
    return;
  }

  if (flags.stdin) {
    const bytes = await buffer(process.stdin);
    if (!isUtf8(bytes)) throw new UsageError("Standard input is not text. Send it with `baton files put` instead.");
    options.stdin = bytes.toString();
  }
  const [executable, ...args] = words.length === 1 ? ["/bin/sh", "-c", ...words] : words;
  const child = await processes.spawn(executable as string, args, options);
  if (flags.detach) return print(flags, { pid: child.pid }, ({ pid }) => String(pid));

  const signals = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
  let signalled = false;
  const relay = (signal: (typeof signals)[number]): void => {
    const sent = signalled ? "SIGKILL" : signal;
    signalled = true;
    child.kill(sent, { tree: true }).catch((error: Error) => {
      note(`baton: process ${child.pid} may still be running: ${error.message}`);
      process.exit(EXIT.unknown);
    });
  };
  for (const signal of signals) process.on(signal, relay);
  // When a reader such as `head` has seen enough, a local command would die of SIGPIPE. This one must not run on unseen.
  let stopping: Promise<void> | undefined;
  process.stdout.removeAllListeners("error").on("error", (error: NodeJS.ErrnoException) => {
    const leave = (): never => process.exit(error.code === "EPIPE" ? 0 : EXIT.failed);
    stopping ??= child.kill("SIGTERM", { tree: true }).finally(leave);
  });
  try {
    await follow(child, flags);
  } finally {
    await stopping;
  }
}

async function follow(child: Process, flags: SandboxFlags): Promise<void> {
  const kept = { stdout: [] as Uint8Array[], stderr: [] as Uint8Array[] };
  let missedBytes = 0;
  for await (const output of child.output()) {
    if (output.type === "gap") missedBytes += output.missedBytes;
    else if (flags.json) kept[output.type].push(output.bytes);
    else if (!process[output.type].write(output.bytes)) await once(process[output.type], "drain");
  }
  const info = await child.info();
  const [stdout, stderr] = [kept.stdout, kept.stderr].map((chunks) => Buffer.concat(chunks).toString());
  print(flags, { ...info, stdout, stderr, missedBytes }, () => "");
  if (missedBytes > 0) note(`baton: ${missedBytes} bytes of output were dropped. Write large output to a file.`);
  if (info.timedOut) note("baton: the command timed out and was stopped.");
  process.exitCode = info.timedOut ? EXIT_TIMED_OUT : info.exitCode || (missedBytes > 0 ? EXIT.failed : 0);
}
