import type { Env as GatewayEnv } from "../durable/env.ts";
import { createApp } from "./app.ts";
import { allRoutes } from "./routes/all.ts";
import { openApiRoute } from "./routes/openapi.ts";

export { Account } from "../durable/account/account.ts";
export { Sandbox } from "../durable/sandbox/sandbox.ts";
export { Session } from "../durable/session/session.ts";

export default { fetch: createApp([...allRoutes, openApiRoute(allRoutes)]) } satisfies ExportedHandler<GatewayEnv>;

declare global {
  namespace Cloudflare {
    interface Env extends GatewayEnv {}
    interface GlobalProps {
      mainModule: typeof import("./index.ts");
    }
  }
}
