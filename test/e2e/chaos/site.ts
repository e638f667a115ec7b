import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { type ProcessRow, processTable } from "../../support/processes.ts";
import type { Relay, Sidecar } from "../../support/stack.ts";

export type Launch = { executionId: string; pid: number };

/** One sandbox, and what its processes have written down. Nothing here asks Baton. */
export class Site {
  readonly sidecar: Sidecar;
  /** What the sidecar dials through. */
  readonly link: Relay;
  /** The executions that were alive when their sidecar was killed. */
  readonly orphaned = new Set<string>();
  kills = 0;

  constructor(sidecar: Sidecar, link: Relay) {
    this.sidecar = sidecar;
    this.link = link;
  }

  /** Oldest first. */
  launches(): Launch[] {
    return [...this.#read("launches").matchAll(/^(\S+) (\d+)\n/gm)].map(([, executionId = "", pid]) => ({
      executionId,
      pid: Number(pid),
    }));
  }

  received(executionId: string): string {
    return this.#read(`${executionId}.received`);
  }

  /** The ids of the headless runs that began, once for each time that they did. */
  runs(): string[] {
    return this.#read("runs").split("\n").slice(0, -1);
  }

  alive(): Set<string> {
    const pids = new Set(this.#witnesses().map(({ pid }) => pid));
    return new Set(this.launches().flatMap(({ executionId, pid }) => (pids.has(pid) ? executionId : [])));
  }

  /**
   * `kill -9`, and a new sidecar. A terminal that loses its master discards unread input, which would hide bytes that
   * were delivered. So the sidecar is frozen first, until its processes have read all that it wrote.
   */
  async killSidecar(): Promise<void> {
    this.kills++;
    process.kill(this.sidecar.pid, "SIGSTOP");
    await this.drained();
    for (const executionId of this.alive()) this.orphaned.add(executionId);
    await this.sidecar.restart();
  }

  /** Resolves when every process is asleep in a read. */
  async drained(): Promise<void> {
    const idle = (): boolean => {
      const pids = this.#witnesses().map(({ pid }) => pid);
      const rows = pids.length > 0 ? spawnSync("ps", ["-o", "stat=,args=", "-p", pids.join()]).stdout : "";
      return String(rows)
        .split("\n")
        .every((row) => /^$|^[SI]\S* +tee /.test(row));
    };
    await expect.poll(idle, { message: "the witnesses to fall idle" }).toBe(true);
  }

  #witnesses(): ProcessRow[] {
    return processTable().filter(
      ({ parent, zombie, command }) =>
        parent === this.sidecar.pid && !zombie && /^tee |witness\.sh --name/.test(command),
    );
  }

  #read(file: string): string {
    const path = join(this.sidecar.workspace, file);
    return existsSync(path) ? readFileSync(path, "latin1") : "";
  }
}
