import type { Route } from "../route.ts";
import { accountRoutes } from "./accounts.ts";
import { approvalRoutes } from "./approvals.ts";
import { drivingRoutes } from "./driving.ts";
import { eventRoutes } from "./events.ts";
import { interactiveRoutes } from "./interactive.ts";
import { linkRoutes } from "./links.ts";
import { listRoutes } from "./lists.ts";
import { proxyRoutes } from "./proxy.ts";
import { runRoutes } from "./runs.ts";
import { sandboxRoutes } from "./sandboxes.ts";
import { terminalRoutes } from "./terminals.ts";
import { tokenRoutes } from "./tokens.ts";

export const allRoutes: Route[] = [
  ...accountRoutes,
  ...sandboxRoutes,
  ...tokenRoutes,
  ...eventRoutes,
  ...linkRoutes,
  ...listRoutes,
  ...interactiveRoutes,
  ...terminalRoutes,
  ...drivingRoutes,
  ...approvalRoutes,
  ...runRoutes,
  ...proxyRoutes,
];
