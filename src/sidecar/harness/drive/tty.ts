import { execFile } from "node:child_process";
import { readlinkSync } from "node:fs";
import { basename } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { processTable, readProc, statFields } from "../../children/process-table.ts";
import type { DrivenTerminal } from "../contracts.ts";

// What the kernel knows about a terminal's reader. Linux tells more than macOS, where the screen has to do.

const run = promisify(execFile);
const LINUX = process.platform === "linux";
const SHELLS = new Set(["sh", "ash", "dash", "bash", "zsh", "ksh", "mksh", "fish", "csh", "tcsh"]);
const READ_SYSCALL = process.arch === "x64" ? "0" : "63";
const FOREGROUND_GROUP_FIELD = 8;
const PROBE_TIMEOUT_MS = 2000;
const DRAIN_POLL_MS = 50;

/** The kernel drops the rest of a longer line in canonical mode. */
export const CANONICAL_LINE_MAX_BYTES = LINUX ? 4095 : 1023;

export interface Job {
  /** Changes when another program takes the terminal. */
  id: string;
  pid?: number;
  /** An interactive shell, as opposed to one that runs a script. */
  isShell: boolean;
}

const isShellName = (file: string): boolean => SHELLS.has(basename(file).replace(/^-/, ""));

export function foregroundJob(terminal: DrivenTerminal): Job {
  if (!LINUX) {
    const name = terminal.foregroundName();
    return { id: name, isShell: isShellName(name) };
  }
  const pid = Number(statFields(terminal.pid)(FOREGROUND_GROUP_FIELD));
  const [file = "", ...args] = readProc(`${pid}/cmdline`).split("\0").slice(0, -1);
  return { id: `${pid} ${file}`, pid, isShell: isShellName(file) && args.every((arg) => /^(--|-[^c]*$)/.test(arg)) };
}

function isTerminal(pid: number, descriptor: number, ttyPath: string): boolean {
  try {
    return [ttyPath, "/dev/tty"].includes(readlinkSync(`/proc/${pid}/fd/${descriptor}`));
  } catch {
    return false;
  }
}

/** True when the job sleeps in a plain read of its terminal, as `cat` does. */
export function isReading({ pid }: Job, ttyPath: string): boolean {
  if (pid === undefined) return false;
  const [syscall, descriptor] = readProc(`${pid}/syscall`).split(" ");
  return syscall === READ_SYSCALL && isTerminal(pid, Number(descriptor), ttyPath);
}

/** Whether a process of the job that could read the terminal is running, or waits for a processor or the disk. */
export async function isBusy({ pid: leader }: Job, ttyPath: string): Promise<boolean> {
  if (leader === undefined) return false;
  const table = await processTable();
  return table.some(({ pid, group, state }) => group === leader && state !== "S" && isTerminal(pid, 0, ttyPath));
}

/** Assumes so if `stty` cannot tell, since the alternative is a silent cut. */
export async function isCanonical(ttyPath: string): Promise<boolean> {
  const settings = await run("stty", [LINUX ? "-F" : "-f", ttyPath, "-a"], { timeout: PROBE_TIMEOUT_MS }).catch(
    () => undefined,
  );
  return !settings?.stdout.includes("-icanon");
}

/** Whether input still waits in the kernel. Node cannot poll without reading; bash 4 can. False where it is missing. */
function hasUnreadInput(ttyPath: string): Promise<boolean> {
  return run("bash", ["--norc", "-c", 'read -t 0 < "$0"', ttyPath], {
    timeout: PROBE_TIMEOUT_MS,
    env: { PATH: process.env.PATH },
  }).then(
    () => true,
    () => false,
  );
}

/** Waits for the program to read all that was written. False if it has not after `maxMs`. */
export async function drained(ttyPath: string, maxMs: number, signal: AbortSignal): Promise<boolean> {
  const untilMs = performance.now() + maxMs;
  while (!signal.aborted && (await hasUnreadInput(ttyPath))) {
    if (performance.now() > untilMs) return false;
    await sleep(DRAIN_POLL_MS);
  }
  return true;
}
