import { sandboxStub } from "../durable/env.ts";
import { BatonError } from "../protocol/errors.ts";
import { MINUTE_MS } from "../protocol/limits.ts";
import { forwardRequest } from "../proxy/forward.ts";
import type { RouteContext } from "./route.ts";

const DEADLINE_MS = MINUTE_MS;

export type Forwarded = Pick<RouteContext, "env" | "request" | "caller" | "address" | "segments" | "body">;

export type ForwardOptions = {
  /** How long the sidecar is meant to take, on top of the usual deadline. */
  takesMs?: number | undefined;
  starts?: boolean;
};

/** Sends a request on to the sidecar, once: it may not be safe to repeat. */
export async function forward(
  { env, request, caller, address, segments, body }: Forwarded,
  { takesMs = 0, starts = false }: ForwardOptions = {},
): Promise<Response> {
  const queryAt = request.url.indexOf("?");
  const target = `/${segments.map(encodeURIComponent).join("/")}${queryAt < 0 ? "" : request.url.slice(queryAt)}`;
  const details = { address, caller, deadlineMs: DEADLINE_MS + takesMs, starts };
  try {
    return await sandboxStub(env, address).fetch(forwardRequest(request, target, details, body));
  } catch {
    throw new BatonError("SIDECAR_UPSTREAM_UNAVAILABLE", "The gateway lost the request on its way. It may have run.");
  }
}
