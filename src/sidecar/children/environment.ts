import { accessSync, closeSync, constants, openSync, readFileSync, statSync, writeSync } from "node:fs";
import { delimiter, resolve } from "node:path";
import type { Environment } from "../../protocol/fields.ts";
import { homeFolder } from "../home.ts";
import { statFields } from "./process-table.ts";

/** Holds the marks of the process trees that a process belongs to. */
export const TREE_VARIABLE = "SIDECAR_PROCESS_TREE";
const DEFAULT_PATH = "/usr/local/bin:/usr/bin:/bin";

/** Our own settings, and what describes the terminal or the service manager that the sidecar was started from. */
const NOT_INHERITED =
  /^(BATON_.*|TERM|TERM_PROGRAM.*|TERMCAP|COLUMNS|LINES|TMUX.*|STY|WINDOW(ID)?|(OLD)?PWD|NOTIFY_SOCKET|LISTEN_(FDS|PID|FDNAMES)|CREDENTIALS_DIRECTORY)$/;
const CREDENTIAL = /^BATON_\w*(TOKEN|KEY|SECRET)S?$/;

export function inheritedEnvironment(own: NodeJS.ProcessEnv): Environment {
  const kept = Object.entries(own).filter(([name]) => !NOT_INHERITED.test(name)) as [string, string][];
  // Without a UTF-8 locale, which bare images lack, shells garble every character outside ASCII.
  return {
    PATH: DEFAULT_PATH,
    HOME: homeFolder(),
    LANG: process.platform === "darwin" ? "en_US.UTF-8" : "C.UTF-8",
    ...Object.fromEntries(kept),
  };
}

/**
 * Unsets Baton's credentials and, on Linux, blanks them in /proc/PID/environ, which goes on showing the environment
 * that a process started with to every process of the same user. Gives false if they could not be blanked.
 */
export function eraseCredentials(): boolean {
  for (const name of Object.keys(process.env)) if (CREDENTIAL.test(name)) delete process.env[name];
  if (process.platform !== "linux") return false;
  try {
    let address = Number(statFields(process.pid)(50));
    for (const variable of readFileSync("/proc/self/environ", "latin1").split("\0")) {
      if (CREDENTIAL.test(variable.split("=")[0] as string)) blankMemory(address, variable.length);
      address += variable.length + 1;
    }
    return true;
  } catch {
    return false;
  }
}

function blankMemory(address: number, length: number): void {
  const memory = openSync("/proc/self/mem", "r+");
  try {
    writeSync(memory, Buffer.alloc(length), 0, length, address);
  } finally {
    closeSync(memory);
  }
}

export function findProgram(executable: string, path: string, cwd: string): string | undefined {
  const dirs = executable.includes("/") ? [""] : path.split(delimiter).filter((dir) => dir !== "");
  return dirs.map((dir) => resolve(cwd, dir, executable)).find((file) => isUsable(file, "isFile"));
}

/** Whether this is a file that can be run, or a folder that can be entered. */
export function isUsable(path: string, kind: "isFile" | "isDirectory"): boolean {
  try {
    if (!statSync(path, { throwIfNoEntry: false })?.[kind]()) return false;
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}
