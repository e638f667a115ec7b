import { setTimeout as sleep } from "node:timers/promises";
import { SECOND_MS } from "../../protocol/limits.ts";
import { type ProcessRow, processTable } from "./process-table.ts";

const POLL_MAX_MS = 50;
/** A process can outlast SIGKILL: it may be another user's, or stuck in the kernel. */
const KILL_WAIT_MS = 5 * SECOND_MS;

/**
 * A child and all that it started. Parentage alone misses daemons, so a member is also any process that inherited the
 * tree's mark in its environment, or that shares a member's session.
 */
export class ProcessTree {
  readonly #mark: string;
  readonly #identities: Set<string>;

  constructor(mark: string, identities: Iterable<string>) {
    this.#mark = mark;
    this.#identities = new Set(identities);
  }

  async members(): Promise<ProcessRow[]> {
    const table = await processTable();
    // A child shares our session for an instant after the fork.
    const ownSession = table.find((row) => row.pid === process.pid)?.session;
    const others = table.filter((row) => row.pid !== process.pid);
    const members = new Set(
      others.filter((row) => this.#identities.has(row.identity) || row.environment().includes(this.#mark)),
    );
    const pids = new Set<number>();
    const sessions = new Set<number>();
    while (pids.size < members.size) {
      for (const { pid, session, identity } of members) {
        pids.add(pid);
        if (session !== ownSession && session > 1) sessions.add(session);
        // Remembered, since the death of its parent may cut the only tie.
        this.#identities.add(identity);
      }
      for (const row of others) if (pids.has(row.parent) || sessions.has(row.session)) members.add(row);
    }
    return [...members];
  }

  /** Gives the number of members. */
  async signal(...signals: NodeJS.Signals[]): Promise<number> {
    const members = await this.members();
    for (const signal of signals) for (const { pid } of members) sendSignal(pid, signal);
    return members.length;
  }

  /** Gives the number of members that could not be ended. */
  async end(graceMs: number): Promise<number> {
    const killAtMs = performance.now() + graceMs;
    // Shells ignore SIGTERM but heed SIGHUP, and a suspended job heeds nothing until it is continued.
    let left = await this.signal("SIGHUP", "SIGTERM", "SIGCONT");
    for (let pollMs = 1; left > 0; pollMs = Math.min(2 * pollMs, POLL_MAX_MS)) {
      await sleep(pollMs);
      const overdueMs = performance.now() - killAtMs;
      if (overdueMs > KILL_WAIT_MS) break;
      left = await (overdueMs < 0 ? this.signal() : this.signal("SIGKILL"));
    }
    return left;
  }
}

export function sendSignal(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch {
    // It has just ended, or is not ours to signal. Whoever waits for its end finds out.
  }
}
