// Free of zod, because the SDK ships it to browsers.
import { ERROR_STATUS } from "./error-table.ts";
import type { ErrorCode } from "./errors.ts";

export const TANGLE_PROTOCOL = "tangle.terminal.v1";
export const BATON_PROTOCOL = "baton.v1";
export type SocketProtocol = typeof TANGLE_PROTOCOL | typeof BATON_PROTOCOL;

/** The runtime answers this exact text without waking the object. Links use it too. */
export const PING = '{"type":"ping"}';
export const PONG = '{"type":"pong"}';

/** Binary input under baton.v1 is `seq` in four big-endian bytes (0 if unnumbered), then the bytes to type. */
export const BINARY_INPUT_HEADER_BYTES = 4;

/** What a baton.v1 client should do next. An `error` frame with the exact cause comes before the close. */
export const CLOSE = { refreshToken: 4001, wait: 4002, giveUp: 4003 } as const;

export function closeCode(protocol: SocketProtocol, code: ErrorCode): number {
  const status = ERROR_STATUS[code];
  const passing = status === 429 || (status >= 500 && status !== 501);
  if (protocol === TANGLE_PROTOCOL) return passing ? 1013 : 1008;
  if (code === "TOKEN_EXPIRED") return CLOSE.refreshToken;
  return passing ? CLOSE.wait : CLOSE.giveUp;
}
