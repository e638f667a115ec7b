import { once } from "node:events";
import { statSync } from "node:fs";
import { delimiter, isAbsolute } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { findProgram } from "../children/environment.ts";
import type { Launcher } from "../contracts.ts";
import type { Variables } from "./contracts.ts";
import type { HarnessDefinition } from "./definition.ts";

const VERSION_TIMEOUT_MS = 10_000;
const FAILS_WITHIN_MS = 250;
const OUTPUT_MAX_CHARS = 4096;
/** What a shell or `env` exits with when a program or its interpreter is missing. */
const CANNOT_RUN = new Set<number | undefined>([126, 127]);

export type Spawner = Pick<Launcher, "spawn" | "environment">;

/** Relative entries of PATH are passed over: a checked-out repository must not get to supply the agent. */
export const findExecutable = (name: string, { PATH = "" }: Variables): string | undefined =>
  findProgram(name, PATH.split(delimiter).filter(isAbsolute).join(delimiter), "/");

type Question = Pick<HarnessDefinition, "versionArgs" | "tellsVersion">;

/** `starts` settles sooner than `version`, since a program that cannot run fails at once. */
type Answer = { changedMs: number; version: Promise<string | undefined>; starts: Promise<boolean>; failed?: boolean };

/** Asks each program for its version once, and again when its file changes or it could not run. */
export class Versions {
  readonly #launcher: Spawner;
  readonly #known = new Map<string, Answer>();

  constructor(launcher: Spawner) {
    this.#launcher = launcher;
  }

  /** `unknown` if the program does not say, and undefined if it cannot run at all. */
  async of(file: string, question: Question): Promise<string | undefined> {
    return question.versionArgs.length === 0 ? "unknown" : this.#answer(file, question).version;
  }

  async starts(file: string, question: Question): Promise<boolean> {
    return question.versionArgs.length === 0 || this.#answer(file, question).starts;
  }

  #answer(file: string, question: Question): Answer {
    const key = JSON.stringify([file, question.versionArgs]);
    const changedMs = statSync(file).ctimeMs;
    const known = this.#known.get(key);
    // What a program lacked, such as its interpreter, can be installed with no change to its own file.
    if (known?.changedMs === changedMs && !known.failed) return known;
    const version = this.#ask(file, question);
    const ran = version.then(Boolean, () => false);
    // One that has failed before gets no benefit of the doubt, or a slow failure would come and go.
    const starts = known?.failed ? ran : Promise.race([ran, sleep(FAILS_WITHIN_MS, true, { ref: false })]);
    const answer: Answer = { changedMs, version, starts };
    void ran.then((did) => {
      answer.failed = !did;
    });
    this.#known.set(key, answer);
    return answer;
  }

  async #ask(executable: string, { versionArgs: args, tellsVersion }: Question): Promise<string | undefined> {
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
    const exit = result?.[0];
    if (exit && (tellsVersion ? exit.exitCode !== 0 : CANNOT_RUN.has(exit.exitCode))) return undefined;
    return /\d{1,9}(\.\d{1,9}){1,3}(-[a-z][\w.]{0,40})?/.exec(output)?.[0] ?? "unknown";
  }
}
