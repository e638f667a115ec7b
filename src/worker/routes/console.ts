import { Hono } from "hono";
import files from "#console";

const CONTENT_POLICY = [
  "default-src 'none'",
  // The recording player's terminal is WebAssembly.
  "script-src 'self' 'wasm-unsafe-eval'",
  // xterm.js writes its theme and cell sizes into style elements.
  "style-src 'self' 'unsafe-inline'",
  "img-src 'self' data:",
  "font-src data:",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
].join("; ");

/** The console's page and its files. They hold no secret, so they need no credential. */
export const consoleRoutes = new Hono();

for (const [path, { type, body }] of Object.entries(files)) {
  const headers = {
    "content-type": type,
    "content-security-policy": CONTENT_POLICY,
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cross-origin-opener-policy": "same-origin",
    // The page names the other files by their hashes, so only it can go stale.
    "cache-control": path === "/" ? "no-cache" : "public, max-age=31536000, immutable",
  };
  consoleRoutes.get(path, () => new Response(body, { headers }));
}
