import { BatonError } from "../protocol/error-table.ts";
import { plainLines } from "./output.ts";

export const EXIT = { failed: 1, usage: 2, denied: 3, notFound: 4, conflict: 5, unknown: 6 } as const;

export const EXIT_HELP = `Exit codes:
  0  done            3  the credential was refused    6  the outcome is not known: repeat
  1  failed          4  not found, or gone               the command with the same
  2  wrong usage     5  the present state forbids it     --operation-id`;

/** The command line itself is wrong. */
export class UsageError extends Error {}

const BY_STATUS: Record<number, number> = {
  400: EXIT.usage,
  401: EXIT.denied,
  403: EXIT.denied,
  404: EXIT.notFound,
  409: EXIT.conflict,
  410: EXIT.notFound,
  413: EXIT.usage,
};

type Failure = Error & { refused?: boolean; operationId?: string };

export function exitCodeOf(error: Failure): number {
  if (!(error instanceof BatonError)) return error instanceof UsageError ? EXIT.usage : EXIT.failed;
  const { refused, operationId } = error as Failure;
  if (operationId !== undefined && !refused) return EXIT.unknown;
  return BY_STATUS[error.status] ?? EXIT.failed;
}

/** One line for standard error. */
export function describeError(error: Failure, json: boolean): string {
  const code = error instanceof BatonError ? error.code : undefined;
  const operationId = exitCodeOf(error) === EXIT.unknown ? error.operationId : undefined;
  if (json) {
    const localCode = error instanceof UsageError ? "VALIDATION_ERROR" : "FAILED";
    return JSON.stringify({ error: { code: code ?? localCode, message: error.message, operationId } });
  }
  const advice = operationId ? `\nTo try again safely, add --operation-id ${operationId}` : "";
  const message = plainLines(String(error.message));
  return `baton: ${message}${code ? ` (${code})` : ""}${advice}`;
}
