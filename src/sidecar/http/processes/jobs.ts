import { digest } from "../../../protocol/digest.ts";
import { BatonError } from "../../../protocol/errors.ts";
import { MIB } from "../../../protocol/limits.ts";
import { BLOCKING_DEFAULT_MS, type SpawnRequest } from "../../../protocol/processes.ts";
import type { Launcher } from "../../contracts.ts";
import { Job } from "./job.ts";
import type { UsedKeys } from "./used-keys.ts";

export type JobLimits = { running: number; exited: number; logBytes: number; allLogsBytes: number };
const LIMITS: JobLimits = { running: 1024, exited: 1000, logBytes: 16 * MIB, allLogsBytes: 128 * MIB };

/** The processes that callers have started, running or lately exited. */
export class Jobs {
  readonly #launcher: Pick<Launcher, "spawn">;
  readonly #usedKeys: UsedKeys;
  readonly #limits: JobLimits;
  readonly #listed = new Map<number, Job>();
  readonly #byKey = new Map<string, { digest: string; job: Promise<Job> }>();
  /** Every job that holds output, with the cost at which it was last counted. */
  readonly #logCosts = new Map<Job, number>();
  /** Oldest first. */
  readonly #exited = new Set<Job>();
  #allLogsBytes = 0;
  #running = 0;

  constructor(launcher: Pick<Launcher, "spawn">, usedKeys: UsedKeys, limits: JobLimits = LIMITS) {
    this.#launcher = launcher;
    this.#usedKeys = usedKeys;
    this.#limits = limits;
  }

  list(): Job[] {
    return [...this.#listed.values()];
  }

  get(pid: string): Job {
    const job = /^\d+$/.test(pid) ? this.#listed.get(Number(pid)) : undefined;
    if (job) return job;
    throw new BatonError(
      "NOT_FOUND",
      `No process ${pid.slice(0, 20)} was started by /process/spawn, or it ended long ago.`,
    );
  }

  /** Starts a listed process, or gives the one that its idempotency key started. */
  spawn(request: SpawnRequest): Promise<Job> {
    const key = request.idempotencyKey;
    if (key === undefined) return this.#start(request, true);
    const requestDigest = digest(request);
    const known = this.#byKey.get(key);
    if (known && known.digest !== requestDigest) {
      throw new BatonError("IDEMPOTENCY_KEY_REUSED", "idempotencyKey: was used for another request. Use a new key.");
    }
    if (known) return known.job;
    const job = this.#startOnce(request, key);
    this.#byKey.set(key, { digest: requestDigest, job });
    job.catch(() => this.#byKey.delete(key));
    return job;
  }

  /** Starts a process that only its caller sees. */
  run(request: SpawnRequest): Promise<Job> {
    return this.#start(request, false);
  }

  async #startOnce(request: SpawnRequest, key: string): Promise<Job> {
    if (!(await this.#usedKeys.take(key))) {
      throw new BatonError(
        "EXPIRED",
        "idempotencyKey: was already used, and its process is no longer known. Nothing new was started.",
      );
    }
    try {
      return await this.#start(request, true);
    } catch (error) {
      await this.#usedKeys.giveBack(key);
      throw error;
    }
  }

  async #start(request: SpawnRequest, listed: boolean): Promise<Job> {
    if (this.#running >= this.#limits.running) {
      throw new BatonError("QUOTA_EXCEEDED", `${this.#limits.running} processes are running. Stop one first.`);
    }
    const { executable, args, cwd, env, inheritEnv, timeoutMs, blocking } = request;
    this.#running++;
    const spec = { executable, args, cwd, env, inheritEnv, input: request.stdin ?? "" };
    const child = await this.#launcher.spawn(spec).catch((error: unknown) => {
      this.#running--;
      throw error;
    });
    const job = new Job(child, request, timeoutMs || (blocking ? BLOCKING_DEFAULT_MS : 0));
    if (listed) this.#listed.set(child.pid, job);
    job.log.onChange(() => this.#bound(job));
    void job.finished.then(() => this.#retire(job, listed));
    return job;
  }

  #retire(job: Job, listed: boolean): void {
    this.#running--;
    if (listed) this.#exited.add(job);
    else this.#forget(job);
    const [oldest] = this.#exited;
    if (oldest && this.#exited.size > this.#limits.exited) {
      oldest.log.trimTo(0);
      this.#forget(oldest);
    }
  }

  #forget(job: Job): void {
    this.#allLogsBytes -= this.#logCosts.get(job) ?? 0;
    this.#logCosts.delete(job);
    this.#exited.delete(job);
    // The pid may since have gone to a newer process.
    if (this.#listed.get(job.child.pid) === job) this.#listed.delete(job.child.pid);
    if (job.idempotencyKey !== undefined) this.#byKey.delete(job.idempotencyKey);
  }

  // When all logs together are too large, those of exited processes go first, and then the largest is halved.
  #bound(job: Job): void {
    this.#trim(job, this.#limits.logBytes);
    const over = (): boolean => this.#allLogsBytes > this.#limits.allLogsBytes;
    for (const exited of this.#exited) {
      if (!over()) return;
      this.#trim(exited, 0);
    }
    while (over()) {
      const [largest, cost] = [...this.#logCosts].reduce((most, next) => (next[1] > most[1] ? next : most));
      this.#trim(largest, cost / 2);
    }
  }

  #trim(job: Job, maxBytes: number): void {
    job.log.trimTo(maxBytes);
    this.#allLogsBytes += job.log.costBytes - (this.#logCosts.get(job) ?? 0);
    this.#logCosts.set(job, job.log.costBytes);
  }
}
