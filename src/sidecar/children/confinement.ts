import { existsSync, mkdirSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { BatonError } from "../../protocol/errors.ts";
import type { Environment } from "../../protocol/fields.ts";
import type { Launcher } from "../contracts.ts";
import type { Confine } from "../options.ts";
import { isWithin } from "../paths.ts";
import { findProgram, TREE_VARIABLE } from "./environment.ts";
import { processTable } from "./process-table.ts";
import type { Command } from "./pty.ts";

export interface Confinement {
  readonly kind: Launcher["confinement"];
  /** What children inherit. */
  readonly environment: Environment;
  wrap(command: Command, writableDirs: readonly string[]): Command;
  /** The process that a signal for this child should reach. */
  programPid(pid: number): Promise<number>;
}

/** Absolute paths with no symbolic link in them. */
export type Folders = { workspace: string; stateDir: string; hiddenDirs: readonly string[] };

const CHILD_SIGNALS = "HUP,INT,QUIT,TERM,TSTP,USR1,USR2";
const HARMLESS_OUTSIDE = new Set(["TERM", "COLORTERM", "PWD", TREE_VARIABLE]);

export function createConfinement(confine: Confine | undefined, folders: Folders, base: Environment): Confinement {
  const none: Confinement = {
    kind: "none",
    environment: base,
    wrap: (command) => command,
    programPid: async (pid) => pid,
  };
  if (!confine) return none;
  const [name = "", ...args] = confine === true ? ["bwrap"] : confine.wrapper;
  const found = findProgram(name, base.PATH ?? "", process.cwd());
  const program = (): string => {
    if (found) return found;
    throw new BatonError("UNSUPPORTED", `${name} is not on the sidecar's PATH.`);
  };
  if (confine !== true)
    return { ...none, kind: "wrapper", wrap: (command) => inside([program(), ...args], command, base) };

  const home = join(folders.stateDir, "home");
  const temporary = join(folders.stateDir, "tmp");
  for (const dir of [home, temporary]) mkdirSync(dir, { recursive: true, mode: 0o700 });
  const environment = { ...base, HOME: home, TMPDIR: "/tmp" };
  const prefix = (cwd: string, writableDirs: readonly string[]): string[] => [
    // bwrap dies of any signal and takes the child with it. Ctrl-C and a stop's grace are for the child alone.
    ...["/usr/bin/env", `--ignore-signal=${CHILD_SIGNALS}`, program()],
    ...["--die-with-parent", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"],
    ...["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--bind", temporary, "/tmp"],
    // The sockets of the service manager and of container engines are there. The resolver's file often is too.
    ...["--tmpfs", "/run", "--ro-bind-try", "/run/systemd/resolve", "/run/systemd/resolve"],
    ...mounts(folders, [home, ...writableDirs]),
    ...["--chdir", cwd, "--", "/usr/bin/env", `--default-signal=${CHILD_SIGNALS}`],
  ];
  return {
    kind: "bubblewrap",
    environment,
    wrap: (command, writableDirs) => inside(prefix(command.cwd, writableDirs), command, environment),
    programPid: programUnderBubblewrap,
  };
}

/**
 * A caller's `LD_PRELOAD` or `PATH` would take effect in the confining program, which is not confined itself. So each
 * of the caller's variables crosses under another name, and a shell on the inside gives it back its own.
 */
function inside(prefix: string[], { argv, env, cwd }: Command, base: Environment): Command {
  const outer: Environment = {};
  const steps: string[] = [];
  for (const [name, value] of Object.entries(env)) {
    const trusted = HARMLESS_OUTSIDE.has(name) ? value : base[name];
    if (trusted !== undefined) outer[name] = trusted;
    if (trusted === value) continue;
    if (!/^[A-Za-z_]\w*$/.test(name)) {
      throw new BatonError("VALIDATION_ERROR", `env: ${name} must be letters, digits and _ on a confined sidecar.`);
    }
    const carrier = `SIDECAR_VARIABLE_${steps.length}`;
    outer[carrier] = value;
    steps.push(`export ${name}="\${${carrier}?the wrapper must pass the environment on}"; unset ${carrier}; `);
  }
  return { argv: [...prefix, "/bin/sh", "-c", `${steps.join("")}exec "$@"`, "baton", ...argv], env: outer, cwd };
}

/** bwrap starts the namespace's init, whose eldest child is the program. */
async function programUnderBubblewrap(pid: number): Promise<number> {
  const table = await processTable();
  const init = table.find((row) => row.parent === pid);
  return table.find((row) => row.parent === init?.pid)?.pid ?? pid;
}

function mounts({ workspace, hiddenDirs }: Folders, writableDirs: readonly string[]): string[] {
  // A mount point cannot be renamed. Otherwise a child could move a hidden folder from under the next child's cover.
  const pinned = hiddenDirs
    .flatMap(ancestors)
    .filter((dir) => isWithin(dir, workspace) && !hiddenDirs.some((hidden) => isWithin(dir, hidden)));
  const bound = [workspace, ...pinned, ...writableDirs].map((dir) => ({ dir, args: ["--bind", dir, dir] }));
  const covered = hiddenDirs.filter(existsSync).map((dir) => ({
    dir,
    args: statSync(dir).isDirectory() ? ["--tmpfs", dir] : ["--ro-bind", "/dev/null", dir],
  }));
  // A later mount lies on top, so outer folders go first.
  return [...bound, ...covered].sort((a, b) => a.dir.length - b.dir.length).flatMap(({ args }) => args);
}

const ancestors = (dir: string): string[] => (dirname(dir) === dir ? [] : [dirname(dir), ...ancestors(dirname(dir))]);
