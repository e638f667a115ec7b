import { BatonError } from "../../../protocol/errors.ts";
import type { AxisResult } from "../../../protocol/receipt.ts";
import type { Leaf } from "./leaves.ts";
import type { Finding, Plan } from "./plan.ts";

const LABEL_AXES = new Set(["name", "description", "version", "tags", "metadata", "resourceFailOnError"]);
const TOKEN_LIMITS = ["maxVisibleOutputTokens", "maxReasoningTokens", "maxTotalOutputTokens"] as const;
const NAMED_PATHS_MAX = 10;
const NO_WAY: Finding = {
  disposition: "unsupported",
  mechanism: "none",
  reason: "The harness has no way to apply it.",
};

function row({ axis, path, isEmptyContainer }: Leaf, plan: Plan): AxisResult {
  if (LABEL_AXES.has(axis)) return { axis, path, disposition: "control", owner: "runtime", mechanism: "label" };
  if (isEmptyContainer) return { axis, path, disposition: "control", owner: "runtime", mechanism: "empty" };
  return { axis, path, owner: "executor", ...(plan.finding(path) ?? NO_WAY) };
}

/** The receipt's rows. Refuses the launch over anything unsupported, unless the profile allows that. */
export function axisResults(leaves: Leaf[], plan: Plan): AxisResult[] {
  const rows = leaves.map((leaf) => row(leaf, plan));
  const { harness, model, resources } = plan.profile;
  const limits = TOKEN_LIMITS.filter((key) => model?.[key] !== undefined).map((key) => ({
    path: `/model/${key}`,
    ...(plan.finding(`/model/${key}`) ?? NO_WAY),
  }));
  const unsupported = [...rows, ...limits].filter(({ disposition }) => disposition === "unsupported");
  if (unsupported.length === 0 || resources?.failOnError === false) return rows;
  const named = unsupported.slice(0, NAMED_PATHS_MAX).map(({ path, reason }) => `${path.slice(0, 500)}: ${reason}`);
  if (unsupported.length > named.length) named.push(`And ${unsupported.length - named.length} more.`);
  throw new BatonError(
    "VALIDATION_ERROR",
    `profile: ${harness} cannot apply all of it. ${named.join(" ")} Remove these, or set resources.failOnError to false to start without them.`.toWellFormed(),
  );
}
