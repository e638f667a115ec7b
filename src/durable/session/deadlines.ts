import { BatonError } from "../../protocol/errors.ts";
import { expireClaim } from "./claims.ts";
import type { Core } from "./core.ts";
import { requestStop } from "./ending.ts";
import { sweepGuard } from "./guard/guard.ts";
import { trackDetachment } from "./plain.ts";
import { purgeRuns } from "./runs/hooks.ts";
import { detachDeadlineMs } from "./state.ts";
import { dismiss } from "./viewers/leaving.ts";

/** Does whatever has come due. Running it early or twice does no harm. */
export async function meetDeadlines(core: Core): Promise<void> {
  const { state } = core;
  const nowMs = Date.now();
  core.alarm.rang();
  expireClaim(core);
  for (const viewer of core.roster.all()) {
    if (viewer.expiresAtMs > nowMs) continue;
    dismiss(
      core,
      viewer,
      new BatonError("TOKEN_EXPIRED", "This socket's token expired 12 hours ago. Attach with a new one."),
    );
  }
  trackDetachment(core);
  if ((detachDeadlineMs(state.process) ?? Number.POSITIVE_INFINITY) <= nowMs) requestStop(core, undefined, "detached");
  if (state.purgeAtMs !== undefined && state.purgeAtMs <= nowMs) {
    core.ledger.purge(nowMs);
    purgeRuns(core, nowMs);
    core.save();
  }
  sweepGuard(core, nowMs);
  core.reporter.inherit();
  await core.reporter.flush();
  if (!state.policy.deleted) core.arm();
}
