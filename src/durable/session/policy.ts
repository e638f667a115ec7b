import type { Policy } from "../contracts.ts";
import { revoked } from "../revocations.ts";
import { endClaim } from "./claims.ts";
import { type Core, sandboxDeleted } from "./core.ts";
import { endProcess } from "./ending.ts";
import { dropLink } from "./linking.ts";
import { cutRunReaders, loseRuns } from "./runs/hooks.ts";
import { settle } from "./settlement.ts";
import { dismiss } from "./viewers/leaving.ts";

export function applyPolicy(core: Core, { revocations, ...policy }: Policy): void {
  const { state } = core;
  if (state.policy.deleted) return;
  core.revocations.add(revocations, Date.now());
  const before = state.policy;
  if (policy.version > before.version) state.policy = policy;
  const { deleted, bootId } = state.policy;

  // Sockets first, so that a revoked one is told of its revocation and not of the claim that it loses with it.
  for (const viewer of core.roster.all()) {
    if (deleted) dismiss(core, viewer, sandboxDeleted());
    else if (core.revocations.covers(viewer.caller)) dismiss(core, viewer, revoked());
  }
  cutRunReaders(core);
  const { claim } = state.control;
  if (claim && core.revocations.covers(claim.caller)) endClaim(core, "revoked");

  if (deleted || bootId !== before.bootId) {
    dropLink(core, deleted ? "Sandbox deleted" : "Another boot took over");
    core.linkRequestedAtMs = 0;
    for (const intent of state.intents) settle(core, intent, "abandoned");
    endProcess(core, { reason: "lost" });
    loseRuns(core);
  }
  core.save();
}
