import { Hono } from "hono";
import { cors } from "hono/cors";
import { type Env, settingsOf } from "../durable/env.ts";
import { BatonError } from "../protocol/errors.ts";
import { type Arrival, dispatch, failureResponse, isUpgrade, REQUEST_ID_HEADER, toBatonError } from "./dispatch.ts";
import { joinPath, splitPath } from "./paths.ts";
import { type Route, servedPaths } from "./route.ts";
import { consoleRoutes } from "./routes/console.ts";

type Bindings = { Bindings: Arrival };

const PREFLIGHT_KEPT_SECONDS = 7200;

function refuse(error: unknown): Response {
  const requestId = crypto.randomUUID();
  return failureResponse(toBatonError(error, requestId), requestId);
}

function router(routes: readonly Route[]): Hono<Bindings> {
  const app = new Hono<Bindings>({ getPath: (_request, options) => joinPath(options?.env?.segments ?? []) });
  app.route("/", consoleRoutes);
  // Of two wildcards the longer is tried first, and both after every exact path.
  const breadth = ({ path }: Route): number => (path.endsWith("*") ? 1 / path.length : 0);
  for (const route of routes.toSorted((a, b) => breadth(a) - breadth(b))) {
    for (const { path, baseSegments } of servedPaths(route)) {
      app.on(route.method, path, ({ env: arrival, req }) =>
        dispatch(route, { ...arrival, segments: arrival.segments.slice(baseSegments) }, req.param()),
      );
    }
  }
  app.notFound(() => refuse(new BatonError("NOT_FOUND", "There is no such route. /v1/openapi.json lists them.")));
  return app.onError(refuse);
}

/** The gateway's `fetch`, for these routes. */
export function createApp(
  routes: readonly Route[],
): (request: Request, env: Env, ctx: ExecutionContext) => Promise<Response> {
  const app = router(routes);

  async function serve(request: Request, env: Env, execution: Arrival["execution"]): Promise<Response> {
    try {
      settingsOf(env);
      const url = new URL(request.url);
      return await app.fetch(request, { env, request, url, segments: splitPath(url.pathname), execution });
    } catch (error) {
      return refuse(error);
    }
  }

  // No cookie is ever read, so a page gains nothing from being allowed to send them. The browser terminal needs it.
  const crossOrigin = new Hono<{ Bindings: Env }>()
    .use(
      cors({
        origin: (origin, { env }) => ((settingsOf(env).BATON_CORS_ORIGINS?.includes(origin) ?? true) ? origin : null),
        credentials: true,
        exposeHeaders: [
          REQUEST_ID_HEADER,
          "retry-after",
          "content-disposition",
          "etag",
          "content-length",
          "content-range",
          "x-baton-file-mode",
          "x-execution-id",
        ],
        maxAge: PREFLIGHT_KEPT_SECONDS,
      }),
    )
    .notFound(({ req, env, executionCtx }) => serve(req.raw, env, executionCtx))
    .onError(refuse);

  return async (request, env, ctx) =>
    request.headers.has("origin") && !isUpgrade(request)
      ? crossOrigin.fetch(request, env, ctx)
      : serve(request, env, ctx);
}
