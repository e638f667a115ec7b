import type { RunAction } from "../../protocol/run-link.ts";
import type { ExitCause, Log, PipedChild } from "../contracts.ts";
import type { Command, LaunchRequest } from "../harness/contracts.ts";
import { messageOf } from "../log.ts";
import type { Redactor } from "../redact/redactor.ts";
import type { Secrets } from "../secrets.ts";
import type { Launching } from "../terminal/start.ts";

export type RunHost = Launching & { log: Log; secrets: Secrets; redactor: Redactor };

export const launchRequest = (
  { launcher }: RunHost,
  { profile, cwd, env }: RunAction,
): Pick<LaunchRequest, "profile" | "cwd" | "env"> => ({
  profile,
  cwd: launcher.folder(cwd),
  env: { ...launcher.environment, ...env },
});

/** Writes the profile's files and starts its process, or leaves nothing behind. */
export async function spawnCommand(host: RunHost, action: RunAction, command: Command): Promise<PipedChild> {
  const { file: executable, args, env, privateDirs: writableDirs } = command;
  const letGo = host.secrets.hold(Object.values(action.env));
  const release = (): Promise<void> => {
    letGo();
    return command
      .release()
      .catch((error: unknown) => host.log("warn", "launch.not-removed", { reason: messageOf(error) }));
  };
  try {
    await command.apply();
    const child = await host.launcher.spawn({
      executable,
      args,
      env,
      cwd: action.cwd,
      writableDirs,
      continuesWork: true,
    });
    void child.exited.then(release);
    return child;
  } catch (error) {
    await command.undo();
    await release();
    throw error;
  }
}

export const describeExit = ({ exitCode, exitSignal }: ExitCause): string =>
  exitSignal ? `was ended by ${exitSignal}` : `exited with code ${exitCode}`;
