import type { Row } from "./report.ts";

type Group = () => Promise<{ measure(): AsyncGenerator<Row> }>;

export const GROUPS: Record<string, Group> = {
  echo: () => import("./groups/echo.ts"),
  bulk: () => import("./groups/bulk.ts"),
  "bulk-far": () => import("./groups/bulk-far.ts"),
  "interrupt-link": () => import("./groups/interrupt-link.ts"),
  "interrupt-draw": () => import("./groups/interrupt-draw.ts"),
  reattach: () => import("./groups/reattach.ts"),
  observers: () => import("./groups/observers.ts"),
  api: () => import("./groups/api.ts"),
  claims: () => import("./groups/claims.ts"),
  proxy: () => import("./groups/proxy.ts"),
  transfer: () => import("./groups/transfer.ts"),
  runs: () => import("./groups/runs.ts"),
  driving: () => import("./groups/driving.ts"),
  console: () => import("./groups/console.ts"),
  interfaces: () => import("./groups/interfaces.ts"),
  growth: () => import("./groups/growth.ts"),
  memory: () => import("./groups/memory.ts"),
};
