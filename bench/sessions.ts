import { randomUUID } from "node:crypto";
import { digest } from "../src/protocol/digest.ts";
import { type Control, operationDigest, type Ref, type StartRequest, startRun } from "../src/protocol/interactive.ts";
import { okJson, type Stack } from "../test/support/stack.ts";
import { encodeRequest } from "./http-load.ts";

type Parts = Pick<Stack, "gateway" | "sidecar">;

const interactivePath = (sessionId: string): string => `/agents/sessions/${sessionId}/interactive`;

function startBody({ sidecar }: Parts, sessionId: string): StartRequest {
  const profile = { harness: "cli-base" } as const;
  const fields = { requestedProfileDigest: digest(profile) };
  const coordinates = { provider: "bench", environmentId: sidecar.sandboxId, sessionId, executionId: randomUUID() };
  return { run: startRun(coordinates, fields), profile, ...fields };
}

export function startRequest(stack: Parts): Buffer {
  const sessionId = randomUUID();
  const url = stack.sidecar.runtimeUrl + interactivePath(sessionId);
  return encodeRequest(url, { token: stack.gateway.apiKey, json: startBody(stack, sessionId) });
}

export type BenchSession = {
  sessionId: string;
  ref: Ref;
  /** The launch claim, which the first `claimRequest` to be sent supersedes. */
  control: Control;
  claimRequest(): Buffer;
  promptRequest(prompt: string): Buffer;
};

/** A running shell, and the requests that a client with a session token would send to it. */
export async function startSession(stack: Parts): Promise<BenchSession> {
  const sessionId = randomUUID();
  const path = interactivePath(sessionId);
  const started = stack.sidecar.fetch(path, { json: startBody(stack, sessionId) });
  const { ref, control } = (await okJson<{ data: { ref: Ref; control: Control } }>(started)).data;
  const token = await sessionToken(stack, sessionId);
  const operation = (kind: "claim" | "prompt", route: string, own: object): Buffer => {
    const fields = { operationId: randomUUID(), ref, ...own };
    const json = { ...fields, requestDigest: operationDigest(kind, fields) };
    return encodeRequest(stack.sidecar.runtimeUrl + path + route, { token, json });
  };
  let generation = control.generation;
  return {
    sessionId,
    ref,
    control,
    claimRequest: () => operation("claim", "/control", { holderId: "bench", expectedGeneration: generation++ }),
    promptRequest: (prompt) => operation("prompt", "/prompt", { control, prompt }),
  };
}

export const mintPath = ({ sidecar }: Parts): string => `/v1/sandboxes/${sidecar.sandboxId}/scoped-token`;

export async function sessionToken(stack: Parts, sessionId: string): Promise<string> {
  const json = { scope: "session-runtime", sessionId, ttlMinutes: 15 };
  return (await okJson<{ token: string }>(stack.gateway.fetch(mintPath(stack), { json }))).token;
}
