import { digest } from "../protocol/digest.ts";
import type { Run as RunRef } from "../protocol/interactive.ts";
import type { RunEventData } from "../protocol/run-events.ts";
import type { Grant, InteractionRequest, InteractionResponse, Resolution } from "../protocol/run-interactions.ts";
import type { CancelAck, ExecutionInfo, RunOutcome } from "../protocol/runs.ts";
import { hasCode, RequestError } from "./errors.ts";
import type { CallOptions, Http } from "./http.ts";
import { randomId, segment } from "./ids.ts";
import { type Done, done, naming, type OperationOptions } from "./operation.ts";
import { resumedEvents } from "./resume.ts";

/** `id` counts from 1, and is the cursor for what follows. */
export type RunEvent = {
  [Type in keyof RunEventData]: {
    id: number;
    type: Type;
    data: RunEventData[Type] & { executionId: string; sessionId: string };
  };
}[keyof RunEventData];

export type ResultOptions = CallOptions & {
  /** Decides each question that is still open. Without it, or if it gives nothing, a question waits for another answer. */
  onQuestion?(request: InteractionRequest): Grant | undefined | Promise<Grant | undefined>;
  onEvent?(event: RunEvent): void | Promise<void>;
};

export const runSessionPath = (sessionId: string): string => `/agents/sessions/${segment(sessionId)}`;

/** One run. Whatever is done through it reaches that execution, and never a later one of its session. */
export class HeadlessRun {
  readonly id: string;
  readonly sessionId: string;
  readonly ref: RunRef;
  readonly #http: Http;

  constructor(runtime: Http, ref: RunRef) {
    this.id = ref.executionId;
    this.sessionId = ref.sessionId;
    this.ref = ref;
    this.#http = runtime;
  }

  status(options?: CallOptions): Promise<ExecutionInfo> {
    return this.#http.json("GET", `/agents/run/${segment(this.id)}`, options);
  }

  /** Each event after `since`, once and in order, across any number of drops. The last is `done`. */
  async *events({ since = 0, signal }: CallOptions & { since?: number } = {}): AsyncGenerator<RunEvent> {
    if (since > 0) {
      const { status, eventCount } = await this.status({ signal });
      if (status !== "active" && since >= eventCount) return;
    }
    const query = (lastId = since) => ({ sessionId: this.sessionId, executionId: this.id, lastEventId: lastId });
    for await (const { id, event, data } of resumedEvents(this.#http, "/agents/events", {
      query,
      signal,
      known: true,
    })) {
      yield { id: Number(id), type: event, data: JSON.parse(data) } as RunEvent;
      if (event === "done") return;
    }
  }

  /** Waits for the end, and gives the whole text. A run that failed or was cancelled resolves too: see `success`. */
  async result({ signal, onQuestion, onEvent }: ResultOptions = {}): Promise<RunOutcome> {
    const outcome = {} as RunOutcome;
    const failed = new AbortController();
    let finalText = "";
    for await (const event of this.events({ signal: AbortSignal.any([failed.signal, ...(signal ? [signal] : [])]) })) {
      await onEvent?.(event);
      const { type, data } = event;
      if (type === "message.part.updated" && data.part.type === "text") finalText += data.part.text;
      else if (type === "result") Object.assign(outcome, data);
      else if (type === "error") outcome.error = { code: data.code, message: data.message };
      else if (type === "done") outcome.status = data.status;
      // Not awaited: someone else may answer first, and the run then goes on.
      else if (type === "interaction" && onQuestion) {
        this.#decide(data.request, onQuestion, signal).catch((error: unknown) => failed.abort(error));
      }
    }
    const { truncated: _, ...whole } = outcome;
    return { ...whole, finalText, response: finalText };
  }

  /** Ends the run, or takes it out of the queue. With its sidecar away, that is stored and done when it returns. */
  async cancel({
    operationId = randomId("cancel"),
    reason,
    signal,
  }: OperationOptions & { reason?: string } = {}): Promise<Done<CancelAck>> {
    const fields = { operationId, run: this.ref, reason };
    const call = { json: { ...fields, requestDigest: digest(fields) }, signal, idempotent: true };
    return done(operationId, await naming(operationId, this.#http.json<CancelAck>("POST", "/agents/run/cancel", call)));
  }

  /** The questions that it is waiting on. */
  async questions(options?: CallOptions): Promise<InteractionRequest[]> {
    const path = `${runSessionPath(this.sessionId)}/interactions`;
    const { interactions } = await this.#http.data<{ interactions: InteractionRequest[] }>("GET", path, options);
    return interactions.filter(({ binding }) => binding.executionId === this.id);
  }

  /** The first answer stands. Repeating it is harmless, and another is refused with `CONFLICT`. */
  async answer(request: InteractionRequest, grant: Grant, options: OperationOptions = {}): Promise<Resolution> {
    const { operationId = randomId("answer"), signal } = options;
    const binding = { ...request.binding, requestDigest: request.requestDigest };
    const response: InteractionResponse = { id: request.id, outcome: "accepted", data: { grant: [grant] } };
    const json = { operationId, binding, commandDigest: digest({ binding, response }), response };
    const path = `${runSessionPath(this.sessionId)}/interactions`;
    try {
      const answered = this.#http.json<{ resolution: Resolution }>("POST", path, { json, signal, idempotent: true });
      return (await naming(operationId, answered)).resolution;
    } catch (error) {
      // The protocol gives this conflict no error envelope, and so no message.
      if (hasCode(error, "CONFLICT"))
        throw new RequestError("CONFLICT", "This question already has another answer, or is another run's.");
      throw error;
    }
  }

  async #decide(
    request: InteractionRequest,
    ask: NonNullable<ResultOptions["onQuestion"]>,
    signal?: AbortSignal,
  ): Promise<void> {
    // A replay also holds the questions that were answered long ago.
    if (!(await this.questions({ signal })).some(({ id }) => id === request.id)) return;
    const grant = await ask(request);
    try {
      if (grant) await this.answer(request, grant, { signal });
    } catch (error) {
      if (!hasCode(error, "CONFLICT", "INTERACTION_NOT_FOUND")) throw error;
    }
  }
}
