import { BatonError, ERROR_STATUS, isRefusal } from "../protocol/error-table.ts";
import type { ErrorBody, ErrorCode } from "../protocol/errors.ts";

/** A call that failed. It never holds a credential. */
export class RequestError extends BatonError {
  /** True if nothing happened. Otherwise the outcome is not known: call again with `operationId`. */
  refused: boolean;
  operationId?: string;
  /** How long the gateway asked its caller to wait. */
  retryAfterMs = 0;

  constructor(code: ErrorCode, message: string) {
    super(code, message);
    this.refused = isRefusal(code);
  }
}

/** A token provider threw, most often because the network is down. */
export class NoTokenError extends RequestError {
  constructor(thrown: unknown) {
    super("UNAUTHORIZED", `No token could be fetched: ${thrown instanceof Error ? thrown.message : thrown}`);
  }
}

/** Whether whatever reconnects by itself should wait this out. */
export const isPassing = (error: unknown): boolean =>
  error instanceof NoTokenError ||
  (error instanceof BatonError && (error.status === 429 || (error.status >= 500 && error.status !== 501)));

export function unreachable(url: string, error: unknown): RequestError {
  const { message, code, cause } = error as Error & { code?: string; cause?: { code?: string; message?: string } };
  // Where each of a name's addresses has failed, Node gives a code and an empty message.
  const why = cause?.code ?? cause?.message ?? (message || code);
  return new RequestError("GATEWAY_UNREACHABLE", `No answer from ${new URL(url).origin} (${why}). Is the gateway up?`);
}

/** The error that an answer other than 2xx stands for. */
export async function errorOf(response: Response): Promise<RequestError> {
  const { status, headers } = response;
  const failure = ((await response.json().catch(() => null)) as Partial<ErrorBody> | null)?.error;
  // Without Baton's envelope the answer is a proxy's, whose 503 does not promise that nothing happened.
  const fallback = (Object.keys(ERROR_STATUS) as ErrorCode[]).find((code) => ERROR_STATUS[code] === status);
  const error = failure?.code
    ? new RequestError(failure.code, failure.message)
    : new RequestError(
        status >= 500 ? "GATEWAY_UNREACHABLE" : (fallback ?? "VALIDATION_ERROR"),
        `The answer was HTTP ${status}, without an error from Baton. Check the gateway's URL, and any proxy before it.`,
      );
  error.retryAfterMs = Number(headers.get("retry-after")) * 1000 || 0;
  return error;
}

export const hasCode = (error: unknown, ...codes: ErrorCode[]): error is BatonError =>
  error instanceof BatonError && codes.includes(error.code);
