import { execFile } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { setImmediate } from "node:timers/promises";
import { promisify } from "node:util";
import { MIB } from "../../protocol/limits.ts";

export type ProcessRow = {
  pid: number;
  parent: number;
  group: number;
  /** The kernel's letter: S is asleep. */
  state: string;
  /** The session on Linux. macOS does not tell it, so there it is the process group. */
  session: number;
  /** The pid with its start time, which no later process shares. */
  identity: string;
  /** The environment that it was started with, or "" if that cannot be read. */
  environment(): string;
};

const LINUX = process.platform === "linux";
const KERNEL_THREAD_FLAG = 0x20_0000;
// Linux counts start times from the boot, so they recur after a restart.
const kernelBoot = LINUX ? readProc("sys/kernel/random/boot_id").trim() : "";

/** A file under /proc, or "" if it cannot be read. */
export function readProc(path: string): string {
  try {
    // Node reads UTF-8 in one native call, which takes a third off a scan.
    return readFileSync(`/proc/${path}`, "utf8");
  } catch {
    // The process has ended, or is another user's.
    return "";
  }
}

/** Reads /proc/PID/stat by the field numbers of proc(5), from 3 on. */
export function statFields(pid: number): (field: number) => string | undefined {
  const stat = readProc(`${pid}/stat`);
  const fields = stat === "" ? [] : stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  return (field) => fields[field - 3];
}

function linuxRow(pid: number): ProcessRow[] {
  const field = statFields(pid);
  const state = field(3);
  const dead = state === undefined || state === "X" || (state === "Z" && field(20) === "1");
  if (dead || Number(field(9)) & KERNEL_THREAD_FLAG) return [];
  let environment: string | undefined;
  return [
    {
      pid,
      parent: Number(field(4)),
      group: Number(field(5)),
      state,
      session: Number(field(6)),
      identity: `${pid}@${kernelBoot}+${field(22)}`,
      environment: () => (environment ??= readProc(`${pid}/environ`)),
    },
  ];
}

async function psRows(selection: string[]): Promise<ProcessRow[]> {
  const args = [...selection, "-Eww", "-o", "pid=,ppid=,pgid=,stat=,lstart=,command="];
  const { stdout } = await promisify(execFile)("/bin/ps", args, { env: { LC_ALL: "C" }, maxBuffer: 256 * MIB });
  return [...stdout.matchAll(/^ *(\d+) +(\d+) +(\d+) +([^Z ])\S* +(.{24}) (.*)$/gm)].map(
    ([, pid, parent, group, state, started, command]) => ({
      pid: Number(pid),
      parent: Number(parent),
      group: Number(group),
      state: state ?? "",
      session: Number(group),
      identity: `${pid}@${started}`,
      environment: () => command ?? "",
    }),
  );
}

let nextTable: Promise<ProcessRow[]> | undefined;

/** The live processes. Callers in one turn of the loop share a scan, so stopping many trees costs no more than one. */
export function processTable(): Promise<ProcessRow[]> {
  nextTable ??= setImmediate().then(() => {
    nextTable = undefined;
    if (!LINUX) return psRows(["-ax"]);
    return readdirSync("/proc")
      .map(Number)
      .filter((pid) => pid > 0)
      .flatMap(linuxRow);
  });
  return nextTable;
}

export async function identify(pid: number): Promise<string | undefined> {
  const rows = LINUX ? linuxRow(pid) : await psRows(["-p", String(pid)]).catch(() => []);
  return rows[0]?.identity;
}
