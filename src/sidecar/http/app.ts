import { Hono } from "hono";
import { type CapabilityFacts, capabilities, type Metrics } from "../../protocol/capabilities.ts";
import { BatonError, errorResponse } from "../../protocol/errors.ts";
import type { SidecarContext } from "../contracts.ts";
import { fileRoutes } from "./files/routes.ts";
import { processRoutes } from "./processes/routes.ts";

export type AppContext = Pick<
  SidecarContext,
  "launcher" | "workspace" | "stateDir" | "hiddenDirs" | "activity" | "log"
>;

/** What the sidecar answers over the tunnel. The gateway has already decided that the caller may ask. */
export function createApp(context: AppContext, facts: () => CapabilityFacts): Hono {
  const app = new Hono();
  app.get("/health", () => Response.json({ status: "ok" }));
  app.get("/capabilities", () => Response.json(capabilities(facts())));
  app.get("/metrics/json", () => Response.json(metrics()));
  app.get("/activity", () => Response.json(context.activity()));
  app.route("/", processRoutes(context));
  app.route("/files", fileRoutes(context));

  app.notFound(({ req }) =>
    errorResponse({ code: "NOT_FOUND", message: `The sidecar has no route ${req.method} ${req.path.slice(0, 200)}.` }),
  );
  app.onError((error, { req }) => {
    if (error instanceof BatonError) return errorResponse(error.failure);
    const cause = (error as NodeJS.ErrnoException).code ?? error.name;
    if (!req.raw.signal.aborted) context.log("error", "http.failed", { method: req.method, path: req.path, cause });
    return errorResponse({ code: "INTERNAL_ERROR", message: `The sidecar failed with ${cause}. See its log.` });
  });
  return app;
}

function metrics(): Metrics {
  const { rss, heapTotal, heapUsed } = process.memoryUsage();
  const { user, system } = process.cpuUsage();
  return {
    process: { memoryBytes: { rss, heapTotal, heapUsed }, cpuSeconds: { user: user / 1e6, system: system / 1e6 } },
  };
}
