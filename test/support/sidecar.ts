import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { runtimePath } from "../../src/protocol/sandboxes.ts";
import type { Gateway, TestSandbox } from "./gateway.ts";
import type { Call } from "./http.ts";
import { baton, cleanEnv, type Exit, type Program } from "./program.ts";
import type { TempDir } from "./temp-dir.ts";

export type SidecarOptions = {
  /** Without it a sandbox is created, unless `env` has a `BATON_JOIN_TOKEN`. */
  sandbox?: TestSandbox;
  /** A relay to dial in place of the gateway. */
  via?: { url: string };
  env?: Record<string, string>;
  args?: string[];
};

/** Bash's prompt under a test sidecar. */
export const PROMPT = "$ ";

/** A real `baton sidecar`, with its own workspace, state and home folder. */
export class Sidecar {
  sandboxId = "";
  program!: Program;
  readonly workspace: string;
  readonly home: string;
  readonly stateDir: string;
  private readonly gateway: Gateway;
  private readonly dir: TempDir;
  private options: SidecarOptions;
  private readonly boots: Program[] = [];

  constructor(gateway: Gateway, dir: TempDir, options: SidecarOptions) {
    this.gateway = gateway;
    this.dir = dir;
    this.options = options;
    this.workspace = join(dir.path, "workspace");
    this.home = join(dir.path, "home");
    this.stateDir = join(dir.path, "state");
    for (const folder of [this.workspace, this.home]) mkdirSync(folder);
    // A login shell's /etc/profile resets PATH, which would lose what a test put there.
    const path = options.env?.PATH ?? cleanEnv(this.home).PATH;
    const startup = `PS1='${PROMPT}'; PATH='${path}'; unset PROMPT_COMMAND HISTFILE\n`;
    for (const file of [".bash_profile", ".bashrc"]) writeFileSync(join(this.home, file), startup);
  }

  get pid(): number {
    return this.program.pid;
  }

  get runtimeUrl(): string {
    return this.gateway.url + runtimePath(this.sandboxId);
  }

  /** All that it has logged, across restarts. */
  log(): string {
    return this.boots.map((boot) => boot.stderr).join("");
  }

  /** Calls a path under the sandbox's runtime base, through the gateway. */
  fetch(path: string, init?: Call): Promise<Response> {
    return this.gateway.fetch(runtimePath(this.sandboxId) + path, init);
  }

  /** Signals the sidecar alone, by default with `kill -9`, and waits for its exit. Its children are left to their fate. */
  kill(signal?: NodeJS.Signals): Promise<Exit> {
    return this.program.kill(signal);
  }

  /** Kills it if need be, and starts it on the same state. Resolves once it has linked. */
  async restart(changes: SidecarOptions = {}): Promise<void> {
    await this.program?.kill();
    this.options = { ...this.options, ...changes };
    const { sandbox, via = this.gateway, env, args = [] } = this.options;
    const folders = ["--state", this.stateDir, "--workspace", this.workspace];
    this.program = baton(["sidecar", "--json", "--gateway", via.url, ...folders, ...args], {
      env: { ...cleanEnv(this.home), BATON_SIDECAR_TOKEN: sandbox?.sidecarToken, ...env },
      cwd: this.workspace,
    });
    this.boots.push(this.program);
    this.sandboxId = (await this.program.firstJsonLine<{ sandboxId: string }>()).sandboxId;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.all(this.boots.map((boot) => boot[Symbol.asyncDispose]()));
    if (process.env.BATON_TEST_LOGS) console.error(`--- sidecar ${this.sandboxId}\n${this.log()}`);
    await this.dir[Symbol.asyncDispose]();
  }
}
