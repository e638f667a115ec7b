import * as z from "zod";
import { ERROR_STATUS } from "./error-table.ts";

export { BatonError, ERROR_STATUS, isRefusal } from "./error-table.ts";

export type ErrorCode = keyof typeof ERROR_STATUS;
export const ErrorCode = z.enum(Object.keys(ERROR_STATUS) as [ErrorCode, ...ErrorCode[]]);

export const Failure = z.object({ code: ErrorCode, message: z.string().max(16_384) });
export type Failure = z.infer<typeof Failure>;

export const ErrorBody = z.strictObject({ success: z.literal(false), error: Failure });
export type ErrorBody = z.infer<typeof ErrorBody>;

export function errorResponse({ code, message }: Failure): Response {
  const status = ERROR_STATUS[code];
  const body: ErrorBody = { success: false, error: { code, message } };
  return Response.json(body, { status, headers: status === 429 || status === 503 ? { "retry-after": "1" } : {} });
}
