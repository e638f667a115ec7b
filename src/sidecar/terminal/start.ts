import { BatonError } from "../../protocol/errors.ts";
import type { StartAction, Started } from "../../protocol/session-link.ts";
import type { ChildLauncher } from "../children/launcher.ts";
import type { ChildSpec } from "../contracts.ts";
import type { Launch } from "../harness/contracts.ts";
import { type Harnesses, loginShell } from "../harness/index.ts";
import { messageOf } from "../log.ts";
import { shellText } from "../shell-text.ts";
import { Terminal, type TerminalHost } from "./terminal.ts";

const TERMINAL_ENVIRONMENT = { TERM: "xterm-256color", COLORTERM: "truecolor" };

export type Launching = { launcher: ChildLauncher; harnesses: Harnesses };

/** Starts a process, or refuses and leaves nothing behind. */
export async function startTerminal(
  { launcher, harnesses }: Launching,
  host: TerminalHost,
  action: StartAction,
): Promise<{ terminal: Terminal; started: Started }> {
  launcher.admit();
  if (launcher.terminalFault) throw new BatonError("UNSUPPORTED", launcher.terminalFault);
  const cwd = launcher.folder(action.cwd);
  const env = { ...launcher.environment, ...TERMINAL_ENVIRONMENT, ...action.env };
  const start = (spec: ChildSpec, launch?: Launch): { terminal: Terminal; started: Started } => {
    const terminal = new Terminal(host, action, (size) => launcher.spawnTerminal({ ...spec, cwd }, size), launch);
    const tty = launcher.givesTty ? {} : { tty: false };
    return {
      terminal,
      started: { ...terminal.screen.size, shell: spec.executable, cwd, receipt: launch?.receipt, ...tty },
    };
  };

  if (action.launch.kind === "plain") {
    const { command, shell } = action.launch;
    if (command) return start({ executable: "/bin/sh", args: ["-c", "--", shellText(command)], env });
    return start({ executable: shell || loginShell(env), env });
  }

  const launch = await harnesses.prepare({ ...action.launch, cwd, env });
  const release = (): Promise<void> =>
    launch.release().catch((error: unknown) => host.log("warn", "launch.not-removed", { reason: messageOf(error) }));
  await launch.apply();
  try {
    const spec = { executable: launch.file, args: launch.args, env: launch.env, writableDirs: launch.privateDirs };
    const result = start(spec, launch);
    void result.terminal.exited.then(release);
    return result;
  } catch (error) {
    await launch.undo();
    await release();
    throw error;
  }
}
