import { type ChildProcessWithoutNullStreams, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { delimiter, dirname, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { descendantsOf, killIfAlive, type ProcessRow, stillRunning } from "./processes.ts";

/** The built CLI. Tests and the bench run from the repository's root. */
export const CLI = resolve("dist/cli.js");

const NODE_MAJOR_MIN = 20;

/** The oldest Node on PATH that Baton supports. The tools need a newer one, which users may not have. */
export const SYSTEM_NODE =
  (process.env.PATH ?? "")
    .split(delimiter)
    .map((folder) => join(folder, "node"))
    .filter((path) => existsSync(path))
    .map((path) => ({ path, major: Number.parseInt(String(execFileSync(path, ["--version"])).slice(1), 10) }))
    .filter(({ major }) => major >= NODE_MAJOR_MIN)
    .sort((a, b) => a.major - b.major)[0]?.path ?? process.execPath;

/** Nothing of the developer's own leaks in: no key, no proxy, no shell start-up file, no installed agent. */
export const cleanEnv = (home: string): Record<string, string> => ({
  PATH: [dirname(SYSTEM_NODE), "/usr/bin", "/bin", "/usr/sbin", "/sbin"].join(delimiter),
  HOME: home,
  SHELL: "/bin/bash",
  LANG: process.platform === "darwin" ? "en_US.UTF-8" : "C.UTF-8",
});

export type Exit = { code: number | null; signal: NodeJS.Signals | null };
export type ProgramOptions = { env: NodeJS.ProcessEnv; cwd?: string };

const OUTPUT_KEPT_CHARS = 4 * 1024 * 1024;
const running = new Set<Program>();
// A test that times out never reaches its disposals.
process.once("exit", () => {
  for (const program of running) program.killTreeNow();
});

/** A real child process, in its own process group. Disposal ends it and all that it started. */
export class Program {
  readonly child: ChildProcessWithoutNullStreams;
  readonly exited: Promise<Exit>;
  stdout = "";
  stderr = "";
  private known: ProcessRow[] = [];

  constructor(executable: string, args: string[], options: ProgramOptions) {
    this.child = spawn(executable, args, { ...options, detached: true });
    for (const stream of ["stdout", "stderr"] as const) {
      this.child[stream].setEncoding("utf8").on("data", (text: string) => {
        this[stream] += text;
        if (this[stream].length > 2 * OUTPUT_KEPT_CHARS) this[stream] = this[stream].slice(-OUTPUT_KEPT_CHARS);
      });
    }
    running.add(this);
    this.exited = once(this.child, "exit").then(([code, signal]) => ({ code, signal }));
  }

  get pid(): number {
    return this.child.pid as number;
  }

  get alive(): boolean {
    return this.child.exitCode === null && this.child.signalCode === null;
  }

  /** Waits for standard output to match, and fails with standard error if it ends first. */
  async printed(pattern: RegExp): Promise<RegExpMatchArray> {
    const { stdout } = this.child;
    for (;;) {
      const match = this.stdout.match(pattern);
      if (match) return match;
      if (stdout.closed)
        throw new Error(`It ended (${JSON.stringify(await this.finished())}) before printing ${pattern}`);
      await new Promise<void>((wake) => {
        const done = (): void => {
          stdout.off("data", done).off("close", done);
          wake();
        };
        stdout.on("data", done).on("close", done);
      });
    }
  }

  async firstJsonLine<Line>(): Promise<Line> {
    return JSON.parse((await this.printed(/^.*\n/))[0]);
  }

  /** Waits for the exit and the last of the output. */
  async finished(): Promise<Exit & { stdout: string; stderr: string }> {
    const open = [this.child.stdout, this.child.stderr].filter((stream) => !stream.closed);
    const [exit] = await Promise.all([this.exited, ...open.map((stream) => once(stream, "close"))]);
    return { ...exit, stdout: this.stdout, stderr: this.stderr };
  }

  /** Signals this process alone, and waits for it to exit. What it leaves behind is ended on disposal. */
  kill(signal: NodeJS.Signals = "SIGKILL"): Promise<Exit> {
    this.noteDescendants();
    this.child.kill(signal);
    return this.exited;
  }

  killTreeNow(): void {
    this.noteDescendants();
    this.child.kill("SIGKILL");
    for (const { pid } of stillRunning(this.known)) killIfAlive(pid);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    if (!running.delete(this)) return;
    this.killTreeNow();
    await this.exited;
    while (stillRunning(this.known).length > 0) await sleep(10);
  }

  private noteDescendants(): void {
    if (this.alive) this.known.push(...descendantsOf(this.pid));
  }
}

/** Starts the built `baton` command. */
export const baton = (args: string[], options: ProgramOptions): Program =>
  new Program(SYSTEM_NODE, [CLI, ...args], options);
