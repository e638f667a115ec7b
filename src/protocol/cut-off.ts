import { BatonError, type ErrorCode } from "./errors.ts";

const CUT_OFF: ErrorCode[] = [
  "TOKEN_REVOKED",
  "TOKEN_EXPIRED",
  "NOT_FOUND",
  "INTERACTION_NOT_FOUND",
  "EXPIRED",
  "QUOTA_EXCEEDED",
];

/**
 * Rethrows the error of a request that may already have had its effect. If its credential, sandbox, run or question went
 * in the meantime, or there is no room for its stream, the usual refusal would say that it did nothing.
 */
export function failAfterEffect(error: unknown): never {
  if (!(error instanceof BatonError && CUT_OFF.includes(error.code))) throw error;
  throw new BatonError("TIMEOUT", `This request was cut off, and may have taken effect. ${error.message}`);
}
