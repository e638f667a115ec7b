import { once } from "node:events";
import { statSync } from "node:fs";
import { delimiter, isAbsolute } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { findProgram } from "../children/environment.ts";
import type { Launcher } from "../contracts.ts";
import type { Variables } from "./contracts.ts";

const VERSION_TIMEOUT_MS = 10_000;
const OUTPUT_MAX_CHARS = 4096;
/** What a shell or `env` exits with when a program or its interpreter is missing. */
const CANNOT_RUN = new Set<number | undefined>([126, 127]);

export type Spawner = Pick<Launcher, "spawn" | "environment">;

/** Relative entries of PATH are passed over: a checked-out repository must not get to supply the agent. */
export const findExecutable = (name: string, { PATH = "" }: Variables): string | undefined =>
  findProgram(name, PATH.split(delimiter).filter(isAbsolute).join(delimiter), "/");

/** Asks each program for its version once, and again when its file changes. */
export class Versions {
  readonly #launcher: Spawner;
  readonly #known = new Map<string, { changedMs: number; version: Promise<string | undefined> }>();

  readonly #brokenAtMs = new Map<string, number>();

  constructor(launcher: Spawner) {
    this.#launcher = launcher;
  }

  /** `unknown` if the program does not say, and undefined if it cannot run at all. */
  async of(file: string, args: string[]): Promise<string | undefined> {
    if (args.length === 0) return "unknown";
    const key = JSON.stringify([file, args]);
    const changedMs = statSync(file).ctimeMs;
    let entry = this.#known.get(key);
    if (entry?.changedMs !== changedMs) {
      entry = { changedMs, version: this.#ask(file, args) };
      this.#known.set(key, entry);
    }
    let version: string | undefined;
    try {
      version = await entry.version;
    } finally {
      if (version === undefined) this.#known.delete(key);
    }
    if (version === undefined) this.#brokenAtMs.set(file, changedMs);
    else this.#brokenAtMs.delete(file);
    return version;
  }

  /** Whether the program's present file has failed to start. */
  isBroken(file: string): boolean {
    return this.#brokenAtMs.has(file) && this.#brokenAtMs.get(file) === statSync(file).ctimeMs;
  }

  async #ask(executable: string, args: string[]): Promise<string | undefined> {
    const child = await this.#launcher.spawn({ executable, args });
    let output = "";
    child.stdin.end();
    child.stderr.resume();
    child.stdout.on("data", (chunk: Buffer) => {
      if (output.length < OUTPUT_MAX_CHARS) output += chunk.toString();
    });
    const ended = Promise.all([child.exited, once(child.stdout, "close")]);
    const result = await Promise.race([ended, sleep(VERSION_TIMEOUT_MS, undefined, { ref: false })]);
    if (!result) await child.stop(0);
    if (CANNOT_RUN.has(result?.[0].exitCode)) return undefined;
    return /\d{1,9}(\.\d{1,9}){1,3}(-[a-z][\w.]{0,40})?/.exec(output)?.[0] ?? "unknown";
  }
}
