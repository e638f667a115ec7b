import { randomUUID } from "node:crypto";
import { realpath, rm } from "node:fs/promises";
import { join, resolve } from "node:path";
import { BatonError } from "../../protocol/errors.ts";
import { KIB } from "../../protocol/limits.ts";
import type { Harness } from "../../protocol/profile.ts";
import type { AxisResult } from "../../protocol/receipt.ts";
import type { Backend } from "../../protocol/sandbox-link.ts";
import type { AcpLaunch, Command, Launch, LaunchRequest, Variables } from "./contracts.ts";
import type { HarnessDefinition } from "./definition.ts";
import { TerminalDriver } from "./drive/driver.ts";
import { promptText } from "./drive/prompt-text.ts";
import type { Entries } from "./entry.ts";
import { findExecutable, type Spawner, Versions } from "./executables.ts";
import { planInlineFiles } from "./profile/inline-files.ts";
import { profileLeaves } from "./profile/leaves.ts";
import { type Mode, Plan } from "./profile/plan.ts";
import { buildReceipt, gitHead } from "./profile/receipt.ts";
import { axisResults } from "./profile/rows.ts";
import { FileWrites } from "./profile/write-files.ts";
import { type HarnessTable, harnessTable } from "./table.ts";

export interface HarnessOptions {
  stateDir: string;
  /** The sidecar's own version. */
  version: string;
  launcher: Spawner;
  /** Folders that a profile may not write to, beside the state folder. */
  hiddenDirs?: readonly string[] | undefined;
  entries?: Entries | undefined;
}

type ProfileRequest = Pick<LaunchRequest, "profile" | "cwd" | "env">;

interface Planned {
  definition: HarnessDefinition;
  plan: Plan;
  command: Command;
  rows: AxisResult[];
  workspaceFiles: string[];
}

const LAUNCHES = "launches";
/** Linux takes 128 KiB in one argument or variable. */
const ARGUMENT_MAX_BYTES = 120 * KIB;
const MODES = ["tui", "acp"] as const;
const MODE_NAMES = { tui: "interactive mode", acp: "headless (ACP) mode" } as const;

const commandName = (definition: HarnessDefinition | undefined, mode: Mode): string | undefined =>
  mode === "tui" ? definition?.executable : definition?.acp?.[0];

/** Turns profiles into launches. Preparing one changes nothing. */
export class Harnesses {
  readonly #options: HarnessOptions;
  readonly #table: HarnessTable;
  readonly #versions: Versions;

  private constructor(options: HarnessOptions, table: HarnessTable) {
    this.#options = options;
    this.#table = table;
    this.#versions = new Versions(options.launcher);
  }

  static async load(options: HarnessOptions): Promise<Harnesses> {
    const { stateDir, launcher, entries = {} } = options;
    // A sidecar that was killed leaves its launches' files behind.
    await rm(join(stateDir, LAUNCHES), { recursive: true, force: true });
    const harnesses = new Harnesses(options, harnessTable(launcher.environment, entries));
    // Tried now, so that the list follows the first link at once.
    await harnesses.backends();
    return harnesses;
  }

  /** Looks afresh each time, so that an agent that was installed or mended later is found. */
  async backends(): Promise<Backend[]> {
    const offers = Object.entries(this.#table).map(async ([type, definition]): Promise<Backend[]> => {
      const starts = await Promise.all(MODES.map((mode) => this.#starts(definition, mode)));
      const modes = MODES.filter((_, index) => starts[index]);
      if (modes.length === 0) return [];
      const description = `${definition.name}, in ${modes.map((mode) => MODE_NAMES[mode]).join(" and ")}`;
      const interactions = modes.includes("acp") ? ["permission"] : [];
      return [{ type, name: definition.name, description, capabilities: { interactions } }];
    });
    return (await Promise.all(offers)).flat();
  }

  async #starts(definition: HarnessDefinition, mode: Mode): Promise<boolean> {
    const name = commandName(definition, mode);
    const file = name && findExecutable(name, this.#options.launcher.environment);
    const isAdapter = name !== definition.executable;
    return file ? this.#versions.starts(file, isAdapter ? { versionArgs: definition.versionArgs } : definition) : false;
  }

  async prepare(request: LaunchRequest): Promise<Launch> {
    const text = promptText(request.initialPrompt ?? "", "initialPrompt", "VALIDATION_ERROR");
    const { definition, plan, command, rows, workspaceFiles } = await this.#plan(request, "tui");
    const [harnessVersion, head] = await Promise.all([this.#versions.of(command.file, definition), gitHead(plan.cwd)]);
    if (harnessVersion === undefined) {
      const { harness } = request.profile;
      throw new BatonError("UNSUPPORTED", `${harness} cannot run here: ${command.file} does not start. Reinstall it.`);
    }
    const promptArgs = text.trim() === "" ? undefined : definition.firstPrompt?.(text);
    const options = {
      rules: definition.screen,
      typedPrompt: promptArgs || text.trim() === "" ? undefined : text,
      promptInArgs: promptArgs !== undefined,
    };
    return {
      ...command,
      args: [...command.args, ...(promptArgs ?? [])],
      receipt: buildReceipt(plan, {
        requestDigest: request.run.requestDigest,
        executable: command.file,
        harnessVersion,
        sidecarVersion: this.#options.version,
        gitHead: head,
        workspaceFiles,
        rows,
        nowMs: Date.now(),
      }),
      drive: (terminal, onState) => new TerminalDriver(terminal, options, onState),
    };
  }

  async prepareAcp(request: ProfileRequest): Promise<AcpLaunch> {
    const { plan, command } = await this.#plan(request, "acp");
    return { ...command, sessionMeta: plan.sessionMeta };
  }

  /** For a headless run of `cli-base`. The caller adds the command to the arguments. */
  async prepareShell(request: ProfileRequest): Promise<Command> {
    return (await this.#plan(request, "tui")).command;
  }

  #find(harness: Harness, mode: Mode, env: Variables): { definition: HarnessDefinition; file: string } {
    const definition = this.#table[harness];
    const name = commandName(definition, mode);
    if (!definition || name === undefined) {
      const what = definition ? MODE_NAMES[mode] : "entry";
      throw new BatonError("UNSUPPORTED", `${harness} has no ${what} on this sidecar. Add one to its sidecar.toml.`);
    }
    const file = findExecutable(name, env);
    if (!file) throw new BatonError("UNSUPPORTED", `${harness} cannot run here: ${name} was not found. Install it.`);
    return { definition, file };
  }

  async #plan({ profile, cwd, env: given }: ProfileRequest, mode: Mode): Promise<Planned> {
    const env = { ...this.#table[profile.harness]?.env, ...given };
    const { definition, file } = this.#find(profile.harness, mode, env);
    const leaves = profileLeaves(profile);
    const stateDir = resolve(this.#options.stateDir);
    const privateDir = join(stateDir, LAUNCHES, randomUUID());
    const plan = new Plan({ profile, mode, cwd: await realpath(cwd), baseEnv: env, privateDir });
    if (mode === "acp") plan.args.push(...(definition.acp?.slice(1) ?? []));
    plan.applied("/harness", "executable");
    definition.configure(plan);
    for (const text of [...plan.args, ...Object.values(plan.env)]) {
      if (text.includes("\0")) plan.refuse("has a NUL in text that this harness takes as an argument");
      if (Buffer.byteLength(text) > ARGUMENT_MAX_BYTES) {
        plan.refuse(`has over ${ARGUMENT_MAX_BYTES / KIB} KiB of text that this harness takes as one argument`);
      }
    }
    const workspaceFiles = await planInlineFiles(plan, [stateDir, ...(this.#options.hiddenDirs ?? [])]);
    const rows = axisResults(leaves, plan);
    const writes = new FileWrites(plan.files);
    const command: Command = {
      file,
      args: plan.args,
      env: { ...env, ...plan.env },
      privateDirs: plan.files.some(({ path }) => path.startsWith(privateDir)) ? [privateDir] : [],
      apply: () => writes.apply(),
      undo: () => writes.undo(),
      release: () => rm(privateDir, { recursive: true, force: true }),
    };
    return { definition, plan, command, rows, workspaceFiles };
  }
}
