import type { Verdict } from "../protocol/interactive.ts";
import { RequestError } from "./errors.ts";
import type { CallOptions, Http, Method, RequestOptions } from "./http.ts";

export type OperationOptions = CallOptions & {
  /** Retries use one id by themselves. Give your own to make a repeat safe across a crash of your program too. */
  operationId?: string;
};

/** An acknowledgement of something that happened: now, or on an earlier try. */
export type Done<Ack> = Ack & { status: "accepted" | "replayed" };

/** Tells a failure which operation it belongs to, so that its caller can try that one again. */
export function naming<Value>(operationId: string, work: Promise<Value>): Promise<Value> {
  return work.catch((error: unknown) => {
    if (error instanceof RequestError) error.operationId = operationId;
    throw error;
  });
}

export function requireKnown({ status, message }: Pick<Verdict, "status" | "message">): void {
  if (status === "unknown") throw new RequestError("TIMEOUT", message ?? "The outcome is not known yet.");
}

/** Sends an operation that is on the ledger, again and again until the ledger knows its outcome. */
export function settle<Ack extends Pick<Verdict, "status" | "message">>(
  http: Http,
  method: Method,
  path: string,
  options: RequestOptions & { json: { operationId: string } },
): Promise<Ack> {
  return naming(options.json.operationId, http.data<Ack>(method, path, { ...options, idempotent: true }, requireKnown));
}

export function done<Ack extends Pick<Verdict, "status">>(operationId: string, ack: Ack): Done<Ack> {
  if (ack.status !== "conflict") return ack as Done<Ack>;
  const error = new RequestError(
    "IDEMPOTENCY_KEY_REUSED",
    `Operation ${operationId} was already used with other content or under another claim. Use a new id for new work.`,
  );
  error.operationId = operationId;
  throw error;
}
