import type { Caller } from "../protocol/caller.ts";
import type { SandboxAddress } from "../protocol/objects.ts";
import { headersForSidecar } from "./headers.ts";

/** What the Worker tells the Sandbox object about a request for its sidecar. */
export type Forward = {
  address: SandboxAddress;
  caller: Caller;
  /** How long the sidecar may be silent before its answer begins. */
  deadlineMs: number;
  /** It starts a process, which a paused or draining sandbox refuses. */
  starts: boolean;
};

const FORWARD_HEADER = "x-baton-forward";

/**
 * The request to hand to the Sandbox object. `target` is the path under the runtime base, with the query. `parsedBody`
 * stands in for a body that the Worker has already read.
 */
export function forwardRequest(request: Request, target: string, forward: Forward, parsedBody?: unknown): Request {
  const { method, signal } = request;
  const headers = new Headers(headersForSidecar(request.headers));
  headers.set(FORWARD_HEADER, encodeURIComponent(JSON.stringify(forward)));
  const json = parsedBody === undefined ? undefined : new TextEncoder().encode(JSON.stringify(parsedBody));
  if (json) headers.set("content-length", String(json.length));
  const body = method === "GET" || method === "HEAD" ? null : (json ?? request.body);
  return new Request(`http://sidecar${target}`, { method, headers, body, signal, redirect: "manual" });
}

export function readForward(request: Request): Forward | undefined {
  const header = request.headers.get(FORWARD_HEADER);
  return header === null ? undefined : JSON.parse(decodeURIComponent(header));
}
