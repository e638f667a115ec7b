import { spawn } from "@lydell/node-pty";
import headless from "@xterm/headless";
import { expect } from "vitest";
import { descendantsOf, killIfAlive } from "./processes.ts";
import { CLI, cleanEnv, SYSTEM_NODE } from "./program.ts";
import { linesOf } from "./viewer.ts";

/** A person at a terminal: a real PTY and emulator, with a shell that has `baton` and repairs nothing after it. */
export class LocalTerminal implements Disposable {
  readonly xterm = new headless.Terminal({ cols: 100, rows: 30, allowProposedApi: true });
  private readonly pty: ReturnType<typeof spawn>;

  /** Runs `baton` with these arguments, and then prints its exit code and whether the PTY's settings are as before. */
  constructor(args: string[], home: string, env: Record<string, string>) {
    // The wait is for a restore that comes after a kill, from another process.
    const script = `before=$(stty -g); "$@"; code=$?
      for try in $(seq 100); do [ "$(stty -g)" = "$before" ] && settings=restored && break; sleep 0.1; done
      echo; echo "ended $code $settings"; exec sleep 600`;
    const options = { cols: 100, rows: 30, cwd: home, env: { ...cleanEnv(home), ...env } };
    this.pty = spawn("/bin/sh", ["-c", script, "sh", SYSTEM_NODE, CLI, ...args], options);
    this.pty.onData((text) => this.xterm.write(text));
  }

  readonly text = (): string => linesOf(this.xterm).join("\n");

  async shows(text: string): Promise<void> {
    await expect.poll(this.text).toContain(text);
  }

  type(keys: string): void {
    this.pty.write(keys);
  }

  resize(cols: number, rows: number): void {
    this.xterm.resize(cols, rows);
    this.pty.resize(cols, rows);
  }

  signal(name: NodeJS.Signals): void {
    const cli = descendantsOf(this.pty.pid).find(({ command }) => command.startsWith(SYSTEM_NODE));
    if (!cli) throw new Error("baton is not running.");
    process.kill(cli.pid, name);
  }

  [Symbol.dispose](): void {
    for (const { pid } of [...descendantsOf(this.pty.pid), this.pty]) killIfAlive(pid);
  }
}
