import { EARLY_ANSWER_HEADER } from "../protocol/early-answer.ts";
import type { ErrorBody } from "../protocol/errors.ts";
import type {
  CommandAnswer,
  CommandRequest,
  ProcessInfo,
  ProcessLogEvent,
  SignalRequest,
  SpawnedProcess,
  SpawnRequest,
} from "../protocol/processes.ts";
import { RequestError } from "./errors.ts";
import { ANSWER_TIMEOUT_MS, type CallOptions, type Http } from "./http.ts";
import { randomId } from "./ids.ts";
import { naming, type OperationOptions } from "./operation.ts";
import { SILENCE_MAX_MS } from "./resume.ts";
import { backoffMs, sleep } from "./retry.ts";

export type SpawnOptions = OperationOptions & Pick<SpawnRequest, "cwd" | "env" | "inheritEnv" | "stdin" | "timeoutMs">;
export type CommandOptions = CallOptions & Pick<CommandRequest, "cwd" | "env" | "approval"> & { timeoutMs?: number };
export type CommandResult = CommandAnswer["result"];

/** A gap stands for output that was dropped before this reader got to it. */
export type ProcessOutput = { type: "stdout" | "stderr"; bytes: Uint8Array } | { type: "gap"; missedBytes: number };

/** A sandbox's processes that have pipes and no terminal. */
export class Processes {
  readonly #http: Http;

  constructor(runtime: Http) {
    this.#http = runtime;
  }

  /** Runs a shell command to its end. It is not repeated if its outcome is not known; `spawn` can be. */
  async exec(command: string, { timeoutMs, signal, ...fields }: CommandOptions = {}): Promise<CommandResult> {
    const json = { command, timeout: timeoutMs, ...fields };
    // So that aborting stops the command, and no proxy or `fetch` gives up on a long one.
    const headers = { [EARLY_ANSWER_HEADER]: "true" };
    const options = { json, headers, signal, timeoutMs: ANSWER_TIMEOUT_MS + (timeoutMs || ANSWER_TIMEOUT_MS) };
    const check = (answer: CommandAnswer | ErrorBody): void => {
      if (!answer.success) throw new RequestError(answer.error.code, answer.error.message);
    };
    return (await this.#http.json<CommandAnswer>("POST", "/terminals/commands", options, check)).result;
  }

  /** Starts a program, with no shell, at most once. */
  async spawn(executable: string, args: string[] = [], options: SpawnOptions = {}): Promise<Process> {
    const { operationId = randomId("process"), signal, ...fields } = options;
    const json = { executable, args, ...fields, idempotencyKey: operationId };
    const spawned = this.#http.data<SpawnedProcess>("POST", "/process/spawn", { json, signal, idempotent: true });
    return this.get((await naming(operationId, spawned)).pid);
  }

  get(pid: number): Process {
    return new Process(this.#http.under(`/process/${pid}`), pid);
  }

  list(options?: CallOptions): Promise<ProcessInfo[]> {
    return this.#http.data("GET", "/process", options);
  }
}

export class Process {
  readonly pid: number;
  readonly #http: Http;

  constructor(http: Http, pid: number) {
    this.#http = http;
    this.pid = pid;
  }

  info(options?: CallOptions): Promise<ProcessInfo> {
    return this.#http.data("GET", "", options);
  }

  /** Sends SIGTERM by default. */
  async kill(signal?: SignalRequest["signal"], options: CallOptions & { tree?: boolean } = {}): Promise<void> {
    await this.#http.data("DELETE", "", {
      json: { signal, tree: options.tree },
      signal: options.signal,
      idempotent: false,
    });
  }

  /** Its exact bytes from the start until it exits, each once, across cut connections. */
  output({ signal }: CallOptions = {}): AsyncGenerator<ProcessOutput> {
    return this.#follow(0, signal);
  }

  async wait({ signal }: CallOptions = {}): Promise<ProcessInfo> {
    // A feed from beyond any output carries nothing, and ends with the process.
    await this.#follow(Number.MAX_SAFE_INTEGER, signal).next();
    return this.info({ signal });
  }

  async *#follow(from: number, signal: AbortSignal | undefined): AsyncGenerator<ProcessOutput> {
    for (let since = from, cuts = 0; ; cuts++) {
      try {
        for await (const { id, data } of this.#http.events("GET", "/logs", {
          query: { since, encoding: "base64" },
          silenceMs: SILENCE_MAX_MS,
          signal,
        })) {
          const event = JSON.parse(data) as ProcessLogEvent;
          since = Number(id);
          cuts = 0;
          yield event.type === "gap"
            ? { type: "gap", missedBytes: event.bytes }
            : { type: event.type, bytes: fromBase64(event.data) };
        }
        return;
      } catch (error) {
        if (!(error instanceof RequestError) || error.refused) throw error;
        // This throws once the gateway has been away for longer than the client retries.
        await this.info({ signal });
        await sleep(backoffMs(cuts), signal);
      }
    }
  }
}

function fromBase64(text: string): Uint8Array {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}
