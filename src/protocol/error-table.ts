// Free of zod, because the SDK ships it to browsers.
import type { ErrorCode, Failure } from "./errors.ts";

/** The one table from error code to HTTP status. */
export const ERROR_STATUS = {
  VALIDATION_ERROR: 400,
  INVALID_TEXT_PART: 400,
  INVALID_INTERACTION_ANSWER: 400,
  INIT_FAILED: 400,
  UNAUTHORIZED: 401,
  TOKEN_EXPIRED: 401,
  TOKEN_REVOKED: 401,
  FORBIDDEN: 403,
  APPROVAL_REQUIRED: 403,
  INPUT_BLOCKED: 403,
  OBSERVER_READ_ONLY: 403,
  NOT_FOUND: 404,
  EXECUTION_NOT_FOUND: 404,
  INTERACTION_NOT_FOUND: 404,
  PROCESS_TIMEOUT: 408,
  CONFLICT: 409,
  INVALID_STATE: 409,
  STALE_STATE: 409,
  IDEMPOTENCY_KEY_REUSED: 409,
  PROFILE_NOT_CACHED: 409,
  NOT_ACCEPTING_INPUT: 409,
  EXPIRED: 410,
  PROCESS_OUTPUT_GAP: 410,
  PAYLOAD_TOO_LARGE: 413,
  UPGRADE_REQUIRED: 426,
  RATE_LIMIT_EXCEEDED: 429,
  QUOTA_EXCEEDED: 429,
  INTERNAL_ERROR: 500,
  UNSUPPORTED: 501,
  SIDECAR_UPSTREAM_UNAVAILABLE: 502,
  /** Only the SDK raises this: no answer came. */
  GATEWAY_UNREACHABLE: 502,
  NOT_READY: 503,
  TIMEOUT: 504,
} as const;

export class BatonError extends Error {
  override readonly name = "BatonError";
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string) {
    super(message);
    this.code = code;
  }

  static from(failure: Failure): BatonError {
    return new BatonError(failure.code, failure.message);
  }

  get status(): (typeof ERROR_STATUS)[ErrorCode] {
    return ERROR_STATUS[this.code];
  }

  get failure(): Failure {
    return { code: this.code, message: this.message };
  }
}

/** A refusal promises that nothing happened. After any other error the outcome is not known. */
export function isRefusal(code: ErrorCode): boolean {
  const status = ERROR_STATUS[code];
  // A command that timed out did run.
  if (code === "PROCESS_TIMEOUT") return false;
  return status < 500 || status === 501 || status === 503;
}
