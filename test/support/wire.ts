import { digest } from "../../src/protocol/digest.ts";
import type { ErrorBody } from "../../src/protocol/errors.ts";
import {
  ClaimAck,
  type ClaimRequest,
  type Control,
  PromptAck,
  type PromptRequest,
  type Ref,
  StartAnswer,
  type StartRequest,
  Status,
  StopAck,
  type StopRequest,
} from "../../src/protocol/interactive.ts";
import { operationDigest, startRun } from "../../src/protocol/request-digests.ts";

/** Calls a path under a sandbox's runtime base, with the API key unless given a token. */
export type RuntimeCall = (method: string, path: string, json?: unknown, token?: string) => Promise<Response>;

export async function dataOf(answer: Promise<Response>): Promise<unknown> {
  const response = await answer;
  if (!response.ok) throw new Error(`${response.status} ${await response.text()}`);
  return ((await response.json()) as { data: unknown }).data;
}

/** Such as `"409 STALE_STATE"`. */
export async function refusalOf(answer: Promise<Response>): Promise<string> {
  const response = await answer;
  return `${response.status} ${((await response.json()) as Partial<ErrorBody>).error?.code}`;
}

const signed = <Fields extends object>(
  kind: Parameters<typeof operationDigest>[0],
  fields: Fields,
): Fields & { requestDigest: string } => ({ ...fields, requestDigest: operationDigest(kind, fields) });

/** An interactive session spoken to over bare HTTP, with none of the SDK's retries. Answers must fit their strict schemas. */
export class WireSession {
  readonly sessionId: string;
  /** Those of the last `start`. */
  ref!: Ref;
  control!: Control;
  readonly #sandboxId: string;
  readonly #call: RuntimeCall;

  constructor(call: RuntimeCall, sandboxId: string, sessionId: string = crypto.randomUUID()) {
    this.#call = call;
    this.#sandboxId = sandboxId;
    this.sessionId = sessionId;
  }

  get socketPath(): string {
    return `/terminals/${encodeURIComponent(this.sessionId)}/ws`;
  }

  call(method: string, path: string, json?: unknown, token?: string): Promise<Response> {
    return this.#call(method, `/agents/sessions/${encodeURIComponent(this.sessionId)}/interactive${path}`, json, token);
  }

  startRequest(fields: Partial<Omit<StartRequest, "run">> = {}, executionId = "exec-1"): StartRequest {
    const { profile = { harness: "cli-base" as const } } = fields;
    const rest = { ...fields, profile, requestedProfileDigest: digest(profile) };
    const run = startRun(
      { provider: "test", environmentId: this.#sandboxId, sessionId: this.sessionId, executionId },
      rest,
    );
    return { run, ...rest };
  }

  claimRequest(
    expectedGeneration: number,
    holderId = "second",
    operationId: string = crypto.randomUUID(),
  ): ClaimRequest {
    return signed("claim", { operationId, ref: this.ref, holderId, expectedGeneration });
  }

  promptRequest(prompt: string, control = this.control, operationId: string = crypto.randomUUID()): PromptRequest {
    return signed("prompt", { operationId, ref: this.ref, control, prompt });
  }

  stopRequest(control = this.control, operationId: string = crypto.randomUUID()): StopRequest {
    return signed("stop", { operationId, ref: this.ref, control });
  }

  async start(request: StartRequest = this.startRequest()): Promise<StartAnswer> {
    const answer = StartAnswer.parse(await dataOf(this.call("POST", "", request)));
    ({ ref: this.ref, control: this.control } = answer);
    return answer;
  }

  async status(query = ""): Promise<Status> {
    return Status.parse(((await dataOf(this.call("GET", query))) as { status: unknown }).status);
  }

  async claim(request: ClaimRequest, token?: string, query = ""): Promise<ClaimAck> {
    return ClaimAck.parse(await dataOf(this.call("POST", `/control${query}`, request, token)));
  }

  async takeOver(expectedGeneration: number, token?: string, query?: string): Promise<Control> {
    const { control, status } = await this.claim(this.claimRequest(expectedGeneration), token, query);
    if (!control) throw new Error(`The claim was a ${status}.`);
    return control;
  }

  release(control = this.control): Promise<unknown> {
    return dataOf(this.call("POST", "/control/release", { ref: this.ref, control }));
  }

  validate(control = this.control): Promise<Response> {
    return this.call("POST", "/control/validate", { ref: this.ref, control });
  }

  async prompt(request: PromptRequest): Promise<PromptAck> {
    return PromptAck.parse(await dataOf(this.call("POST", "/prompt", request)));
  }

  async stop(request: StopRequest = this.stopRequest()): Promise<StopAck> {
    return StopAck.parse(await dataOf(this.call("DELETE", "", request)));
  }

  async lifecycleStop(): Promise<StopAck> {
    return StopAck.parse(await dataOf(this.call("DELETE", "/lifecycle", { ref: this.ref })));
  }
}

/** How many times each value occurs. */
export function tally(values: readonly string[]): Record<string, number> {
  const counts: Record<string, number> = {};
  for (const value of values) counts[value] = (counts[value] ?? 0) + 1;
  return counts;
}
