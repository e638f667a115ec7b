import { once } from "node:events";
import { join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { BatonError } from "../../protocol/errors.ts";
import type { Environment, Size } from "../../protocol/fields.ts";
import { DEFAULT_SIZE, KIB, MIB, SECOND_MS } from "../../protocol/limits.ts";
import type { Child, ChildSpec, ExitCause, Launcher, Log, PipedChild, PipedSpec } from "../contracts.ts";
import { messageOf } from "../log.ts";
import type { Confine } from "../options.ts";
import { type Confinement, createConfinement, type Folders } from "./confinement.ts";
import { descriptorCloser } from "./descriptors.ts";
import { findProgram, inheritedEnvironment, isUsable, TREE_VARIABLE } from "./environment.ts";
import { Journal } from "./journal.ts";
import { spawnPiped } from "./piped.ts";
import { identify } from "./process-table.ts";
import { type Command, loadPtyLibrary, Pty } from "./pty.ts";
import { ProcessTree, sendSignal } from "./tree.ts";

const DEFAULT_GRACE_MS = 2 * SECOND_MS;
const PROBE_DEADLINE_MS = 20 * SECOND_MS;
/** Linux's limit on one argument or variable, and macOS's on all of them. A PTY's fork would report neither. */
const ARGUMENT_MAX_BYTES = 128 * KIB;
const COMMAND_MAX_BYTES = MIB;

export type TerminalChild = Child & { readonly pty: Pty };

export class ChildLauncher implements Launcher {
  readonly workspace: string;
  readonly environment: Environment;
  readonly confinement: Launcher["confinement"];
  /** Why no child can start, if none can. */
  confinementFault: string | undefined;
  /** False if the operator's wrapper does not pass the terminal on. */
  givesTty = true;
  onExit: () => void = () => {};
  readonly #confinement: Confinement;
  readonly #journal: Journal;
  readonly #log: Log;
  readonly #stateDir: string;
  readonly #live = new Set<Child>();
  #fork: ((command: Command, size: Size) => Pty) | undefined;
  #ptyFault: string | undefined;
  #phase: "open" | "draining" | "closed" = "open";
  #count = 0;

  private constructor(folders: Folders, confine: Confine | undefined, journal: Journal, log: Log) {
    this.workspace = folders.workspace;
    this.#confinement = createConfinement(confine, folders, inheritedEnvironment(process.env));
    this.environment = this.#confinement.environment;
    this.confinement = this.#confinement.kind;
    this.#journal = journal;
    this.#log = log;
    this.#stateDir = folders.stateDir;
  }

  /** Ends the orphans of earlier runs, and finds out what can run here. */
  static async open(folders: Folders, confine: Confine | undefined, log: Log): Promise<ChildLauncher> {
    const journal = await Journal.open(join(folders.stateDir, "children"), DEFAULT_GRACE_MS, log);
    const launcher = new ChildLauncher(folders, confine, journal, log);
    launcher.#loadPty();
    if (confine) await launcher.#probeConfinement();
    return launcher;
  }

  get terminalFault(): string | undefined {
    return this.confinementFault ?? this.#ptyFault;
  }

  get liveCount(): number {
    return this.#live.size;
  }

  which(executable: string, path: string = this.environment.PATH ?? ""): string | undefined {
    return findProgram(executable, path, this.workspace);
  }

  /** The absolute path of a folder that a child can start in. */
  folder(cwd: string | undefined): string {
    const dir = resolve(this.workspace, cwd ?? ".");
    if (isUsable(dir, "isDirectory")) return dir;
    throw new BatonError("VALIDATION_ERROR", `cwd: ${dir} is not a folder that can be entered.`);
  }

  /** Throws if a new child would be refused whatever it is. */
  admit(continuesWork = false): void {
    if (this.confinementFault) throw new BatonError("UNSUPPORTED", this.confinementFault);
    if (this.#phase === "open" || (this.#phase === "draining" && continuesWork)) return;
    if (this.#phase === "closed") throw new BatonError("NOT_READY", "The sidecar is shutting down.");
    throw new BatonError("INVALID_STATE", "The sidecar is draining. Start elsewhere, or after it restarts.");
  }

  async spawn(spec: PipedSpec): Promise<PipedChild> {
    this.admit(spec.continuesWork);
    const { argv, env, cwd, mark } = this.#command(spec);
    const [file, ...args] = argv as [string, ...string[]];
    const child = spawnPiped(file, args, { cwd, env, scratchDir: this.#stateDir, input: spec.input });
    if (child.pid === undefined) {
      const [error] = (await once(child, "error")) as [NodeJS.ErrnoException];
      const code = error.code === "ENOENT" || error.code === "EACCES" ? "VALIDATION_ERROR" : "NOT_READY";
      throw new BatonError(code, `${spec.executable} could not be started (${error.code}).`);
    }
    const { stdin, stdout, stderr } = child;
    // A child need not read its input.
    stdin.on("error", () => {});
    const exited = new Promise<ExitCause>((settle) =>
      child.once("exit", (exitCode, exitSignal) => settle(exitSignal ? { exitSignal } : { exitCode: exitCode ?? 0 })),
    );
    return { ...this.#adopt(child.pid, cwd, mark, exited), stdin, stdout, stderr };
  }

  /** For work that `admit` has already let in. */
  spawnTerminal(spec: ChildSpec, size: Size): TerminalChild {
    this.admit(true);
    if (!this.#fork) throw new BatonError("UNSUPPORTED", this.#ptyFault ?? "");
    const command = this.#command(spec);
    let pty: Pty;
    try {
      pty = this.#fork(command, size);
    } catch (error) {
      throw new BatonError("NOT_READY", `No terminal could be opened: ${messageOf(error)}`);
    }
    return { ...this.#adopt(pty.pid, command.cwd, command.mark, pty.exited), pty };
  }

  drain(): void {
    if (this.#phase === "open") this.#phase = "draining";
  }

  refuseAll(): void {
    this.#phase = "closed";
  }

  async close(): Promise<void> {
    this.refuseAll();
    await Promise.all([...this.#live].map((child) => child.stop()));
    const survivors = await this.#journal.close(DEFAULT_GRACE_MS);
    if (survivors > 0) this.#log("warn", "children.survived", { survivors });
  }

  #command(spec: ChildSpec): Command & { mark: string } {
    const cwd = this.folder(spec.cwd);
    const mark = `${this.#journal.id}.${++this.#count};`;
    const base: Environment =
      spec.inheritEnv === false ? { PATH: this.environment.PATH ?? "" } : { ...this.environment, PWD: cwd };
    // A sidecar that runs inside another's session stays part of that tree.
    const env: Environment = { ...base, ...spec.env, [TREE_VARIABLE]: (this.environment[TREE_VARIABLE] ?? "") + mark };
    // A wrapper may lead to another filesystem, where only it can find the program.
    const file = this.confinement === "wrapper" ? spec.executable : findProgram(spec.executable, env.PATH ?? "", cwd);
    if (!file) throw new BatonError("VALIDATION_ERROR", `${spec.executable} was not found, or is not executable.`);
    const command = this.#confinement.wrap({ argv: [file, ...(spec.args ?? [])], env, cwd }, spec.writableDirs ?? []);
    checkSize(command);
    return { ...command, mark };
  }

  #adopt(pid: number, cwd: string, mark: string, ended: Promise<ExitCause>): Child {
    const entry = String(this.#count);
    const tree = identify(pid).then((identity) => {
      if (identity) this.#record(() => this.#journal.add(entry, identity));
      return new ProcessTree(mark, identity ? [identity] : []);
    });
    let stopping: Promise<void> | undefined;
    const child: Child = {
      pid,
      cwd,
      exited: Promise.all([ended, tree]).then(([cause]) => {
        this.#live.delete(child);
        this.#record(() => this.#journal.remove(entry));
        this.onExit();
        return cause;
      }),
      signal: async (signal, wholeTree) => {
        if (wholeTree) await (await tree).signal(signal);
        else if (this.#live.has(child)) sendSignal(await this.#confinement.programPid(pid), signal);
      },
      stop: (graceMs = DEFAULT_GRACE_MS) =>
        (stopping ??= tree.then(async (members) => {
          const survivors = await members.end(graceMs);
          if (survivors > 0) this.#log("warn", "children.survived", { pid, survivors });
          else await child.exited;
        })),
    };
    this.#live.add(child);
    return child;
  }

  /** A full disk must not end a child. Its mark still finds it after a crash. */
  #record(write: () => void): void {
    try {
      write();
    } catch (error) {
      this.#log("warn", "journal.failed", { reason: messageOf(error) });
    }
  }

  #loadPty(): void {
    try {
      const library = loadPtyLibrary();
      const closing = descriptorCloser(this.which("bash") ?? this.which("/bin/bash"));
      this.#fork = (command, size) => new Pty(library, { ...command, argv: closing(command.argv) }, size);
    } catch (error) {
      this.#ptyFault = `Terminals cannot start on this sidecar: ${messageOf(error).split("\n")[0]}`;
    }
  }

  async #probeConfinement(): Promise<void> {
    const shell = (script: string): ChildSpec => ({ executable: "/bin/sh", args: ["-c", script] });
    try {
      const child = await this.spawn(shell(":"));
      child.stdin.end();
      const [complaint, , passed] = await Promise.all([text(child.stderr), text(child.stdout), succeeds(child)]);
      if (!passed) throw new Error(complaint.trim().slice(0, 500) || "a trial command failed");
      if (!this.#fork) return;
      // It says so aloud, because a wrapper's own exit code may hide the test's.
      const terminal = this.spawnTerminal(shell("test -t 0 && test -t 1 && echo tty-$((6 * 7))"), DEFAULT_SIZE);
      let printed = "";
      terminal.pty.onOutput = (bytes) => {
        printed += Buffer.from(bytes);
      };
      terminal.pty.resume();
      await succeeds(terminal);
      this.givesTty = printed.includes("tty-42");
    } catch (error) {
      this.confinementFault = `The confinement is unavailable, so nothing can start: ${messageOf(error)}`;
    }
  }
}

async function succeeds(child: Child): Promise<boolean> {
  const deadline = setTimeout(() => void child.stop(0), PROBE_DEADLINE_MS);
  const { exitCode } = await child.exited;
  clearTimeout(deadline);
  await child.stop(0);
  return exitCode === 0;
}

function checkSize({ argv, env }: Command): void {
  const strings = [...argv, ...Object.entries(env).map((pair) => pair.join("="))];
  if (strings.some((string) => string.includes("\0"))) {
    throw new BatonError("VALIDATION_ERROR", "An argument or a variable contains NUL.");
  }
  const sizes = strings.map((string) => Buffer.byteLength(string) + 1);
  if (sizes.some((size) => size > ARGUMENT_MAX_BYTES) || sizes.reduce((sum, size) => sum + size) > COMMAND_MAX_BYTES) {
    throw new BatonError("PAYLOAD_TOO_LARGE", "An argument or a variable holds 128 KiB, and all of them 1 MiB.");
  }
}
