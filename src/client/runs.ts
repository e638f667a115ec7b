import type { Run as RunRef } from "../protocol/interactive.ts";
import type { Harness, Profile } from "../protocol/profile.ts";
import type { RunEventData } from "../protocol/run-events.ts";
import type { Execution, ExecutionInfo, HeadlessSession, Message, RunRequest } from "../protocol/runs.ts";
import { RequestError } from "./errors.ts";
import { HeadlessRun, runSessionPath } from "./headless-run.ts";
import { ANSWER_TIMEOUT_MS, type CallOptions, Http } from "./http.ts";
import { randomId, segment } from "./ids.ts";
import { naming } from "./operation.ts";
import { retry } from "./retry.ts";

export type DispatchOptions = CallOptions & {
  /** Without a harness or a profile, the session's last is used, or else the sandbox's first agent. */
  harness?: Harness;
  profile?: Partial<Profile>;
  model?: string;
  cwd?: string;
  /** Runs of one session take turns, in one conversation. The default is the execution's id. */
  sessionId?: string;
  /** Retries use one id by themselves. Give your own to make a repeat safe across a crash of your program too. */
  executionId?: string;
  turnId?: string;
};

function base64(text: string): string {
  return btoa(Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join(""));
}

/** A sandbox's headless runs. */
export class Runs {
  readonly #http: Http;

  constructor(runtime: Http) {
    this.#http = runtime;
  }

  /** Begins a run at most once, and resolves when it is admitted. It goes on whether or not anyone reads it. */
  async dispatch(prompt: string, options: DispatchOptions = {}): Promise<HeadlessRun> {
    const {
      executionId = randomId("run"),
      sessionId = executionId,
      harness,
      profile,
      model,
      cwd,
      turnId,
      signal,
    } = options;
    const parts = [{ type: "text", text: base64(prompt) }];
    const backend = { type: harness, profile, model };
    const json: RunRequest = { sessionId, executionId, turnId, parts, backend, cwd, detach: true };
    // The retries are here, since a stream can also be cut between its headers and its first event.
    const once = new Http(this.#http.url, { ...this.#http.transport, retryForMs: 0 });
    const admit = async (): Promise<RunRef> => {
      for await (const { event, data } of once.events("POST", "/agents/run/stream", {
        json,
        signal,
        silenceMs: ANSWER_TIMEOUT_MS,
      })) {
        if (event === "execution.started") return (JSON.parse(data) as RunEventData["execution.started"]).runControlRef;
      }
      throw new RequestError("GATEWAY_UNREACHABLE", "The stream ended before the run's receipt. It may have begun.");
    };
    const admitted = retry(admit, { forMs: this.#http.transport.retryForMs, idempotent: true, signal });
    return new HeadlessRun(this.#http, await naming(executionId, admitted));
  }

  /** A run that was begun earlier, by anyone. */
  async get(executionId: string, options?: CallOptions): Promise<HeadlessRun> {
    const { runControlRef } = await this.#http.json<ExecutionInfo>(
      "GET",
      `/agents/run/${segment(executionId)}`,
      options,
    );
    return new HeadlessRun(this.#http, runControlRef);
  }

  /** A session's runs, newest first. */
  async list(sessionId: string, options?: CallOptions): Promise<Execution[]> {
    const path = `${runSessionPath(sessionId)}/runs`;
    return (await this.#http.json<{ executions: Execution[] }>("GET", path, options)).executions;
  }

  sessions(options?: CallOptions): Promise<HeadlessSession[]> {
    return this.#http.json("GET", "/agents/sessions", options);
  }

  /** A session's prompts and answers, oldest first. */
  messages(sessionId: string, options?: CallOptions): Promise<Message[]> {
    return this.#http.json("GET", "/messages", { ...options, query: { sessionId } });
  }

  /** Ends whatever the session holds, and erases its runs. */
  async deleteSession(sessionId: string, options?: CallOptions): Promise<void> {
    await this.#http.json("DELETE", runSessionPath(sessionId), options);
  }
}
