import { callSandbox, type Env, settingsOf } from "../durable/env.ts";
import { readJson } from "../protocol/body.ts";
import { BatonError, errorResponse } from "../protocol/errors.ts";
import { log } from "../protocol/log.ts";
import { parse } from "../protocol/parse.ts";
import { type Identity, identify } from "./credentials.ts";
import { type Right, requireFitForSubprotocol, requireRight, requireSession, ruleOf } from "./rights.ts";
import type { Route, RouteContext } from "./route.ts";

export const REQUEST_ID_HEADER = "x-request-id";

/** A request, once its path is understood. */
export type Arrival = Pick<RouteContext, "request" | "execution" | "segments"> & { env: Env; url: URL };

export const isUpgrade = (request: Request): boolean => request.headers.get("upgrade")?.toLowerCase() === "websocket";

/** The one error handler. What was not foreseen is logged, and the client learns only the request's id. */
export function toBatonError(error: unknown, requestId: string): BatonError {
  if (error instanceof BatonError) return error;
  log("error", "Unexpected failure", { requestId, error: error instanceof Error ? error.stack : String(error) });
  return new BatonError(
    "INTERNAL_ERROR",
    `Request ${requestId} failed, and may have taken effect. Retry with the same id.`,
  );
}

export function failureResponse(error: BatonError, requestId: string): Response {
  const response = errorResponse(error.failure);
  response.headers.set(REQUEST_ID_HEADER, requestId);
  return response;
}

/** Serves one route: the credential, the right, the shape, the session, and only then the handler. */
export async function dispatch(route: Route, arrival: Arrival, params: Record<string, string>): Promise<Response> {
  const { env, request } = arrival;
  const requestId = crypto.randomUUID();
  const startedAtMs = Date.now();
  let identity: Identity | undefined;
  let failure: BatonError | undefined;
  let response: Response;
  try {
    if (route.right !== "open") {
      identity = await identify(arrival, route.socket !== undefined);
      requireRight(identity.caller, route.right, params);
      if (identity.bySubprotocol) requireFitForSubprotocol(identity.caller);
    }
    response = await serve(route, arrival, params, identity, requestId);
  } catch (error) {
    failure = toBatonError(error, requestId);
    response = route.refuse?.(failure, request) ?? failureResponse(failure, requestId);
    if (identity) reportRefusal(route, arrival, params, identity, failure, requestId);
  }

  const level = settingsOf(env).BATON_LOG;
  const status = failure?.status ?? response.status;
  if (level === "all" || (level === "failures" && status >= 400 && status !== 429)) {
    const caller = identity?.caller;
    log(status >= 500 ? "warn" : "info", "Request", {
      requestId,
      method: request.method,
      route: route.path,
      status,
      code: failure?.code,
      durationMs: Date.now() - startedAtMs,
      accountId: caller?.accountId,
      keyId: caller?.keyId,
      tokenId: caller?.token?.id,
      // Until the caller is known, the path is a stranger's text.
      sandboxId: caller && params.sandboxId,
      sessionId: caller && params.sessionId,
    });
  }
  return response;
}

async function serve(
  route: Route,
  { env, request, url, segments, execution }: Arrival,
  params: Record<string, string>,
  identity: Identity | undefined,
  requestId: string,
): Promise<Response> {
  if (route.socket === "only" && !isUpgrade(request)) {
    throw new BatonError(
      "VALIDATION_ERROR",
      "This route is a WebSocket. Send `Upgrade: websocket`, and have any proxy pass it on.",
    );
  }
  const caller = identity?.caller;
  const context = {
    env,
    settings: settingsOf(env),
    request,
    requestId,
    right: route.right,
    caller,
    address: { accountId: caller?.accountId, sandboxId: params.sandboxId },
    params,
    segments,
    query: route.query && parse(route.query, Object.fromEntries(url.searchParams), "query"),
    body: route.body && (await readJson(request, route.body)),
    execution,
  } as Parameters<Route["handle"]>[0];

  if (caller?.token?.sessionId !== undefined && ruleOf(route.right as Right).perSession) {
    const body = context.body as { sessionId?: unknown; run?: { sessionId?: unknown } } | undefined;
    const query = context.query as { sessionId?: unknown } | undefined;
    // Only what the handler will see counts, or a parameter that it ignores could stand in for the real session.
    const named = [params.sessionId, query?.sessionId, body?.sessionId, body?.run?.sessionId];
    requireSession(caller, route.sessionOf ? [...named, await route.sessionOf(context)] : named);
  }

  const answer = await route.handle(context);
  if (answer instanceof Response) return answer;
  const init = {
    status: route.status ?? 200,
    headers: { [REQUEST_ID_HEADER]: requestId, "cache-control": "no-store" },
  };
  return Response.json(route.wrapped ? { success: true, data: answer } : answer, init);
}

/** Puts an attempt to do what the caller may not into the sandbox's log. */
function reportRefusal(
  route: Route,
  { env, request, execution }: Arrival,
  params: Record<string, string>,
  { caller, refusals }: Identity,
  { status, code }: BatonError,
  requestId: string,
): void {
  // A token writes only to its own sandbox's log, whichever it asked for.
  const sandboxId = caller.token?.sandboxId ?? params.sandboxId;
  const notable = status === 403 || code === "TOKEN_REVOKED" || code === "STALE_STATE";
  if (sandboxId === undefined || !notable || !refusals.take(Date.now())) return;
  const sessionId = caller.token?.sessionId ?? params.sessionId;
  const refusal = { code, route: `${request.method} ${route.path}`, requestId, sessionId };
  const address = { accountId: caller.accountId, sandboxId };
  const noted = callSandbox(env, address, (sandbox) => sandbox.noteRefusal(caller, refusal));
  // The sandbox may be gone, and the caller has its answer either way.
  execution.waitUntil(noted.catch(() => {}));
}
