import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { hostname, tmpdir } from "node:os";
import { join } from "node:path";
import type { Session } from "../../client/index.ts";
import { shellLine } from "../../protocol/processes.ts";
import { startSidecar } from "../../sidecar/index.ts";
import { attach, ENDING_SIGNALS, exitCodeOf } from "../attach/attach.ts";
import { localSize } from "../attach/local-terminal.ts";
import { note, plainLines } from "../output.ts";
import { connect } from "../target.ts";
import type { ShareFlags } from "./index.ts";
import { printLink } from "./link.ts";

const finallyDo = (work: () => Promise<unknown>): AsyncDisposable => ({
  [Symbol.asyncDispose]: async () => void (await work()),
});

/** Makes this machine a sandbox for as long as one command runs. Gives the exit code. */
export async function shareCommand(words: string[], flags: ShareFlags): Promise<number> {
  const interrupt = new AbortController();
  for (const name of ENDING_SIGNALS) process.on(name, () => interrupt.abort(name));
  try {
    const code = await share(words, flags, interrupt);
    if (!interrupt.signal.aborted) return code;
  } catch (error) {
    if (!interrupt.signal.aborted) throw error;
  } finally {
    // The wait for Enter left it reading, which would keep this process alive.
    process.stdin.destroy();
  }
  const reason: Error | NodeJS.Signals = interrupt.signal.reason;
  if (reason instanceof Error) throw reason;
  return exitCodeOf({ exitSignal: reason });
}

async function share(words: string[], flags: ShareFlags, interrupt: AbortController): Promise<number> {
  const baton = await connect(flags);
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
  if (flags.json) return await watch(session, signal);
  const code = await (process.stdin.isTTY ? watchUntilEnter(session, signal) : watch(session, signal));
  if (code === undefined) return await joinHere(session, flags);
  // Nobody here has seen its output, which may be why it could not start.
  if (!signal.aborted) note(`\n${plainLines((await session.terminal.screen()).lines.join("\n").trim())}`);
  return code;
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

/** Gives the exit code if the command ends before a key is read. */
async function watchUntilEnter(session: Session, interrupted: AbortSignal): Promise<number | undefined> {
  note("\nPress Enter to use the terminal here too. Sharing and the command both end when you leave.");
  const settled = new AbortController();
  const signal = AbortSignal.any([interrupted, settled.signal]);
  try {
    return await Promise.race([watch(session, signal), once(process.stdin, "data", { signal }).then(() => undefined)]);
  } finally {
    settled.abort();
  }
}

function joinHere({ terminal, ref }: Session, { detachKey }: ShareFlags): Promise<number> {
  const plan = { incarnationId: ref.incarnationId, observe: true, takeIfFree: true, detachKey };
  return attach(terminal, { ...plan, afterDetach: "The command is being stopped." });
}
