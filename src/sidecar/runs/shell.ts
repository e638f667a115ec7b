import { BatonError } from "../../protocol/errors.ts";
import { KIB } from "../../protocol/limits.ts";
import type { RunAction, RunEnd } from "../../protocol/run-link.ts";
import { outputRead } from "../children/piped.ts";
import type { Command } from "../harness/contracts.ts";
import { shellText } from "../shell-text.ts";
import { type Execution, failed } from "./execution.ts";
import { describeExit, launchRequest, type RunHost, spawnCommand } from "./launch.ts";

/** Linux takes 128 KiB in one argument. */
const COMMAND_MAX_BYTES = 120 * KIB;

export async function prepareShell(host: RunHost, action: RunAction): Promise<Command> {
  const text = shellText(action.text);
  if (text.includes("\0")) throw new BatonError("INVALID_TEXT_PART", "parts: a shell command cannot contain NUL.");
  if (Buffer.byteLength(text) > COMMAND_MAX_BYTES) {
    const advice = "Write a longer script to a file, and run that.";
    throw new BatonError("PAYLOAD_TOO_LARGE", `parts: a shell command holds ${COMMAND_MAX_BYTES / KIB} KiB. ${advice}`);
  }
  const command = await host.harnesses.prepareShell(launchRequest(host, action));
  // One pipe keeps the two outputs in order. The space keeps any shell from reading the text as an option.
  // With Node's socket as its input, bash would take itself for a remote shell and read ~/.bashrc.
  return {
    ...command,
    file: "/bin/sh",
    args: ["-c", 'exec "$@" 2>&1 </dev/null', "sh", command.file, "-c", ` ${text}`],
  };
}

/** Runs the text as a shell command. */
export async function runShell(host: RunHost, execution: Execution): Promise<RunEnd> {
  const { action, signal } = execution;
  const child = await spawnCommand(host, action, await prepareShell(host, action));
  const stop = (): Promise<void> => child.stop(action.limits.killGraceMs);
  if (signal.aborted) void stop();
  signal.addEventListener("abort", () => void stop());
  child.stdin.end();
  // Only the confinement writes to the second pipe.
  for (const pipe of [child.stdout, child.stderr]) {
    pipe.setEncoding("utf8").on("data", (text: string) => execution.say("text", text));
  }
  const exit = await child.exited;
  if (signal.aborted) await stop();
  await outputRead(child);
  const end =
    exit.exitCode === 0
      ? { status: "completed" as const }
      : failed("EXECUTION_FAILED", `The command ${describeExit(exit)}.`);
  return { ...end, exitCode: exit.exitCode };
}
