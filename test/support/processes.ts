import { execFileSync } from "node:child_process";

export type ProcessRow = { pid: number; parent: number; zombie: boolean; command: string };

export function processTable(): ProcessRow[] {
  const table = execFileSync("ps", ["-A", "-ww", "-o", "pid=,ppid=,stat=,args="], {
    encoding: "utf8",
    maxBuffer: 2 ** 26,
  });
  return [...table.matchAll(/^ *(\d+) +(\d+) (\S+) +(.*)$/gm)].map(([, pid, parent, state = "", command = ""]) => ({
    pid: Number(pid),
    parent: Number(parent),
    zombie: state.startsWith("Z"),
    command,
  }));
}

export function descendantsOf(pid: number, table = processTable()): ProcessRow[] {
  return table.filter(({ parent }) => parent === pid).flatMap((child) => [child, ...descendantsOf(child.pid, table)]);
}

/** Those of these processes that still run. A zombie does not, and a pid with another command is another process. */
export function stillRunning(processes: ProcessRow[]): ProcessRow[] {
  if (processes.length === 0) return [];
  return processTable().filter(
    (row) => !row.zombie && processes.some(({ pid, command }) => pid === row.pid && command === row.command),
  );
}

export function killIfAlive(pid: number, signal: NodeJS.Signals = "SIGKILL"): void {
  try {
    process.kill(pid, signal);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ESRCH") throw error;
  }
}
