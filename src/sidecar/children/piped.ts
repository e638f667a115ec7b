import { type ChildProcessWithoutNullStreams, execFileSync, spawn } from "node:child_process";
import { closeSync, constants, openSync, rmSync, writeFileSync } from "node:fs";
import { Socket } from "node:net";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { PassThrough } from "node:stream";
import type { Environment } from "../../protocol/fields.ts";
import type { PipedChild } from "../contracts.ts";
import { pipedStdio } from "./descriptors.ts";

// Node's "pipes" are sockets, which Linux will not open by name: `echo x > /dev/stderr` would fail in every child.
// Node cannot make a real pipe, so named ones are made, opened and removed. macOS opens either kind.

type OutputPipe = { reader: Socket; writerFd: number };

/** A child's stdout and stderr, or nothing where sockets must do, as on a full disk. */
function outputPipes(dir: string): OutputPipe[] {
  if (process.platform !== "linux") return [];
  const paths = ["stdout", "stderr"].map((name) => join(dir, `.${name}.pipe`));
  const opened: number[] = [];
  const open = (path: string, flags: number): number => {
    opened.push(openSync(path, flags));
    return opened.at(-1) as number;
  };
  try {
    execFileSync("mkfifo", ["-m", "600", ...paths], { stdio: "ignore", env: { PATH: "/usr/bin:/bin" } });
    return paths
      .map((path) => ({
        fd: open(path, constants.O_RDONLY | constants.O_NONBLOCK),
        writerFd: open(path, constants.O_WRONLY),
      }))
      .map(({ fd, writerFd }) => ({ reader: new Socket({ fd, readable: true, writable: false }), writerFd }));
  } catch {
    for (const fd of opened) closeSync(fd);
    return [];
  } finally {
    for (const path of paths) rmSync(path, { force: true });
  }
}

/**
 * A file with no name that holds a child's input, as a shell makes for a here-document; or nothing where a socket must
 * do. A named pipe would not serve: opening one again blocks once its writer has closed.
 */
function inputFile(dir: string, input: string): number | undefined {
  const path = join(dir, ".stdin");
  try {
    writeFileSync(path, input, { mode: 0o600 });
    return openSync(path, "r");
  } catch {
    return undefined;
  } finally {
    rmSync(path, { force: true });
  }
}

type Options = { cwd: string; env: Environment; scratchDir: string; input?: string | undefined };

export function spawnPiped(file: string, args: string[], options: Options): ChildProcessWithoutNullStreams {
  const { cwd, env, scratchDir, input } = options;
  const pipes = outputPipes(scratchDir);
  const stdio = pipedStdio();
  const inputFd = input ? inputFile(scratchDir, input) : undefined;
  if (input === "" || inputFd !== undefined) stdio[0] = inputFd ?? "ignore";
  stdio.splice(1, pipes.length, ...pipes.map(({ writerFd }) => writerFd));
  try {
    const child = spawn(file, args, { cwd, env, detached: true, stdio });
    if (input !== undefined) child.stdin?.end(input);
    child.stdin ??= new PassThrough();
    child.stdout ??= pipes[0]?.reader ?? null;
    child.stderr ??= pipes[1]?.reader ?? null;
    return child as ChildProcessWithoutNullStreams;
  } finally {
    // If no child took them, the readers now see the end and close themselves.
    for (const { writerFd } of pipes) closeSync(writerFd);
    if (inputFd !== undefined) closeSync(inputFd);
  }
}

/** How long after an exit the pipes may stay open, held by something that the process left running. */
const PIPE_GRACE_MS = 250;

const closed = (pipe: Readable): Promise<void> =>
  pipe.closed ? Promise.resolve() : new Promise((resolve) => pipe.once("close", resolve));

/** Resolves once the output of a child that has exited was read. */
export function outputRead({ stdout, stderr }: PipedChild): Promise<void> {
  return new Promise((resolve) => {
    // On a busy machine the timer can fire before the pipes were polled, so one more turn of the loop follows it.
    const grace = setTimeout(() => setImmediate(resolve), PIPE_GRACE_MS);
    void Promise.all([closed(stdout), closed(stderr)]).then(() => resolve(clearTimeout(grace)));
  });
}
