import type { SendRequest, Sent, WaitResult } from "../protocol/driving.ts";
import type { Verdict } from "../protocol/interactive.ts";
import { ANSWER_TIMEOUT_MS, type Http } from "./http.ts";
import { randomId } from "./ids.ts";
import { type Done, done, type OperationOptions, settle } from "./operation.ts";

export type SendOptions = Omit<SendRequest, "operationId"> & OperationOptions;

type SendAck = Pick<Verdict, "status" | "message"> & Sent & WaitResult & { operationId: string };
export type SendAnswer = Done<SendAck>;

export async function send(terminal: Http, options: SendOptions): Promise<SendAnswer> {
  const { operationId = randomId("send"), signal, ...fields } = options;
  const call = { json: { ...fields, operationId }, signal, timeoutMs: ANSWER_TIMEOUT_MS + (fields.deadlineMs ?? 0) };
  return done(operationId, await settle<SendAck>(terminal, "POST", "/send", call));
}
