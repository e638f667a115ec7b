import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { hostname, tmpdir } from "node:os";
import { join } from "node:path";
import type { Session } from "../../client/index.ts";
import { shellLine } from "../../protocol/processes.ts";
import { startSidecar } from "../../sidecar/index.ts";
import { attach, ENDING_SIGNALS, exitCodeOf } from "../attach/attach.ts";
import { localSize } from "../attach/local-terminal.ts";
import { note } from "../output.ts";
import { connect } from "../target.ts";
import type { ShareFlags } from "./index.ts";
import { printLink } from "./link.ts";

const finallyDo = (work: () => Promise<unknown>): AsyncDisposable => ({
  [Symbol.asyncDispose]: async () => void (await work()),
});

/** Makes this machine a sandbox for as long as one command runs. Gives the exit code. */
export async function shareCommand(words: string[], flags: ShareFlags): Promise<number> {
  const baton = await connect(flags);
  const interrupt = new AbortController();
  for (const name of ENDING_SIGNALS) process.on(name, () => interrupt.abort(new Error("Interrupted.")));
  const { signal } = interrupt;

  const folder = await mkdtemp(join(tmpdir(), "baton-share-"));
  await using _folder = finallyDo(() => rm(folder, { recursive: true, force: true }));
  const { id, sidecarToken } = await baton.createSandbox({ name: `share on ${hostname()}` });
  const sandbox = baton.sandbox(id);
  // Deleting the sandbox ends the link. If the gateway is away, the link is left with no machine behind it.
  await using _sandbox = finallyDo(() => sandbox.delete().catch(() => note(`Sandbox ${id} could not be deleted.`)));
  const sidecar = await startSidecar({
    gateway: baton.url,
    token: sidecarToken,
    stateDir: join(folder, "state"),
    workspace: process.cwd(),
    hiddenDirs: [flags.state],
    log: () => {},
    signal,
  });
  await using _sidecar = finallyDo(() => sidecar.close());
  sidecar.done.catch((error: unknown) => interrupt.abort(error));

  const initialPrompt = words.length > 0 ? await launchLine(folder, words) : undefined;
  const session = await sandbox.start({
    harness: "cli-base",
    sessionId: "share",
    initialPrompt,
    ...localSize(),
    signal,
  });
  await session.release();
  await printLink(session.terminal, "this machine", flags);
  return await (flags.json || !process.stdin.isTTY ? watch(session, signal) : joinOnEnter(session, flags, signal));
}

/** What to type into the login shell. The words stay in a file, out of reach of that shell's quoting and line editing. */
async function launchLine(folder: string, words: string[]): Promise<string> {
  const script = join(folder, "command");
  const path = shellLine([process.env.PATH ?? "/usr/bin:/bin"]);
  await writeFile(script, `printf '\\033c'\nPATH=${path}\nexec ${shellLine(words)}\n`);
  return ` exec /bin/sh ${shellLine([script])}`;
}

/** Waits for the command to end, or for a signal to end the sharing. */
async function watch({ terminal, ref }: Session, signal: AbortSignal): Promise<number> {
  const { exit, error } = await terminal.connect({ incarnationId: ref.incarnationId, observe: true, signal }).ended();
  if (error) throw error;
  return exitCodeOf(exit);
}

async function joinOnEnter(session: Session, { detachKey }: ShareFlags, signal: AbortSignal): Promise<number> {
  note("\nPress Enter to use the terminal here too. Sharing and the command both end when you leave.");
  await once(process.stdin, "data", { signal });
  const plan = { incarnationId: session.ref.incarnationId, observe: true, takeIfFree: true, detachKey };
  return attach(session.terminal, { ...plan, afterDetach: "The command is being stopped." });
}
