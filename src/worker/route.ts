import type * as z from "zod";
import type { Env } from "../durable/env.ts";
import type { Caller } from "../protocol/caller.ts";
import type { BatonError } from "../protocol/errors.ts";
import type { SandboxAddress } from "../protocol/objects.ts";
import type { Settings } from "../protocol/settings.ts";
import type { Right } from "./rights.ts";

/** A path that begins with this is served under both runtime bases. */
const RUNTIME = "{R}";
const RUNTIME_BASES = ["/v1/sandboxes/:sandboxId/runtime", "/v1/sidecar-proxy/:sandboxId"] as const;

/** An `open` route needs no credential, or checks one of its own kind. */
type Need = Right | "open";

type ParamNames<Path extends string> = Path extends `${string}:${infer Rest}`
  ? Rest extends `${infer Name}/${infer Tail}`
    ? Name | ParamNames<Tail>
    : Rest
  : never;

export type RouteContext<Path extends string = string, Needed extends Need = Right, Body = unknown, Query = unknown> = {
  env: Env;
  settings: Settings;
  /** Its body is unread unless the route has a `body` schema. */
  request: Request;
  requestId: string;
  right: Needed;
  caller: Needed extends "open" ? undefined : Caller;
  /** The caller's account and the path's sandbox. Only for a route that has both. */
  address: SandboxAddress;
  /** Decoded once, and each a valid identifier. */
  params: Record<ParamNames<Path>, string>;
  /** The decoded segments of the path; for a runtime route, those after the base. */
  segments: readonly string[];
  query: Query;
  body: Body;
  execution: Pick<ExecutionContext, "waitUntil">;
};

type Definition<Path extends string, Needed extends Need, Body, Query, Answer> = {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE" | "ALL";
  /** In Hono's syntax. A session's id must be called `:sessionId`. Paths that end in `*` are tried last. */
  path: Path;
  right: Needed;
  summary: string;
  /** An empty body is read as `{}`. */
  body?: z.ZodType<Body>;
  /** A body that is passed on unread and unlimited: its schema or media type, for the OpenAPI document alone. */
  unreadBody?: z.ZodType | string;
  query?: z.ZodType<Query>;
  answer?: z.ZodType<Answer>;
  /** The answer is sent as `{success: true, data}`. */
  wrapped?: boolean;
  status?: 200 | 201;
  /** The media type of an answer that is not JSON. */
  produces?: string;
  /** A WebSocket route. It needs an upgrade, and its token may come as a subprotocol. */
  socket?: "only" | "optional";
  /**
   * A session's token is held to `sessionId` in the path, query and body, and to the body's `run.sessionId`. A route
   * that finds its session some other way gives it here. It is called only for such a token.
   */
  sessionOf?(context: RouteContext<Path, Needed, Body, Query>): string | undefined | Promise<string | undefined>;
  /** The route's own answer to any failure, or nothing for the usual error body. */
  refuse?(error: BatonError, request: Request): Response | undefined;
  /** A `Response` is sent as it is. */
  handle(context: RouteContext<Path, Needed, Body, Query>): Answer | Response | Promise<Answer | Response>;
};

export type Route = Definition<string, Need, unknown, unknown, unknown>;

/** Declares a route. The router, the checks before its handler and the OpenAPI document all come from this. */
export const route = <Path extends string, Needed extends Need, Body = undefined, Query = undefined, Answer = never>(
  definition: Definition<Path, Needed, Body, Query, Answer>,
): Route => definition as unknown as Route;

/** Where a route is served, and how many segments of each path are its base. */
export const servedPaths = ({ path }: Route): { path: string; baseSegments: number }[] =>
  path.startsWith(RUNTIME)
    ? RUNTIME_BASES.map((base) => ({ path: path.replace(RUNTIME, base), baseSegments: base.split("/").length - 1 }))
    : [{ path, baseSegments: 0 }];

/** The start of the absolute URLs in answers. */
export const publicOrigin = ({ settings, request }: Pick<RouteContext, "settings" | "request">): string =>
  settings.BATON_PUBLIC_URL ?? new URL(request.url).origin;
