import type { HeaderList } from "../protocol/tunnel-frames.ts";

// Both directions list what may pass. A list of what may not would have to foresee every header that carries a
// credential or that a browser, a cache or a reverse proxy acts on.

const REQUEST_HEADERS = [
  "accept",
  "content-length",
  "content-type",
  "idempotency-key",
  "if-match",
  "if-none-match",
  "last-event-id",
  "range",
  "x-request-id",
];

const RESPONSE_HEADERS = new Set([
  "accept-ranges",
  "content-disposition",
  "content-length",
  "content-range",
  "content-type",
  "etag",
  "last-modified",
  "retry-after",
  "x-baton-file-mode",
]);

/** Whatever a sandbox serves, a browser gives it no origin, runs none of it and does not keep it. */
const CONFINEMENT: HeaderList = [
  ["content-security-policy", "sandbox; default-src 'none'"],
  ["x-content-type-options", "nosniff"],
  ["cache-control", "no-store, no-transform"],
];

export function headersForSidecar(headers: Headers): HeaderList {
  const passed: HeaderList = [];
  for (const name of REQUEST_HEADERS) {
    const value = headers.get(name);
    if (value !== null && /^[\t -~]*$/.test(value)) passed.push([name, value]);
  }
  return passed;
}

export const headersForCaller = (headers: HeaderList): HeaderList => [
  ...headers.filter(([name]) => RESPONSE_HEADERS.has(name)),
  ...CONFINEMENT,
];

export const isRedirect = (status: number): boolean => status >= 300 && status < 400 && status !== 304;
