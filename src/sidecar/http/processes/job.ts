import { constants } from "node:os";
import { BatonError } from "../../../protocol/errors.ts";
import { isoTime } from "../../../protocol/fields.ts";
import { type FinishedProcess, type ProcessInfo, type SpawnRequest, shellLine } from "../../../protocol/processes.ts";
import { outputRead } from "../../children/piped.ts";
import type { ExitCause, PipedChild } from "../../contracts.ts";
import { OutputLog } from "./output-log.ts";

/** One piped process and its output. */
export class Job {
  readonly child: PipedChild;
  readonly log = new OutputLog();
  readonly idempotencyKey: string | undefined;
  /** Settles once it has exited and its output is in the log. */
  readonly finished: Promise<void>;
  readonly #command: string;
  readonly #startedAtMs = Date.now();
  readonly #timeoutMs: number;
  #timedOut = false;
  #exit: (ExitCause & { atMs: number }) | undefined;

  constructor(child: PipedChild, request: SpawnRequest, timeoutMs: number) {
    this.child = child;
    this.idempotencyKey = request.idempotencyKey;
    this.#command = shellLine([request.executable, ...(request.args ?? [])]);
    this.#timeoutMs = timeoutMs;
    child.stdout.on("data", (chunk: Buffer) => this.log.append("stdout", chunk));
    child.stderr.on("data", (chunk: Buffer) => this.log.append("stderr", chunk));
    this.finished = this.#watch();
  }

  async #watch(): Promise<void> {
    const { child } = this;
    let stopping: Promise<void> | undefined;
    const expire = (): void => {
      this.#timedOut = true;
      stopping = child.stop();
    };
    const timer = this.#timeoutMs > 0 ? setTimeout(expire, this.#timeoutMs) : undefined;
    const cause = await child.exited;
    const atMs = Date.now();
    clearTimeout(timer);
    await stopping;
    await outputRead(child);
    this.#exit = { ...cause, atMs };
    this.log.end();
  }

  get running(): boolean {
    return this.#exit === undefined;
  }

  get #exitCode(): number {
    const { exitCode, exitSignal } = this.#exit ?? {};
    return exitSignal ? 128 + (constants.signals[exitSignal as NodeJS.Signals] ?? 0) : (exitCode ?? -1);
  }

  info(): ProcessInfo {
    return {
      pid: this.child.pid,
      command: this.#command,
      cwd: this.child.cwd,
      running: this.running,
      exitCode: this.#exitCode,
      exitSignal: this.#exit?.exitSignal,
      timedOut: this.#timedOut || undefined,
      startedAt: isoTime(this.#startedAtMs),
      exitedAt: this.#exit && isoTime(this.#exit.atMs),
      idempotencyKey: this.idempotencyKey,
    };
  }

  async result(): Promise<FinishedProcess> {
    await this.finished;
    if (this.#timedOut) {
      const message = `Process ${this.child.pid} ran for its whole timeout of ${this.#timeoutMs} ms and was stopped.`;
      throw new BatonError("PROCESS_TIMEOUT", message);
    }
    return {
      pid: this.child.pid,
      command: this.#command,
      exitCode: this.#exitCode,
      stdout: this.log.text("stdout"),
      stderr: this.log.text("stderr"),
      truncated: this.log.startOffset > 0 || undefined,
      durationMs: Math.max(0, (this.#exit?.atMs ?? 0) - this.#startedAtMs),
    };
  }
}
