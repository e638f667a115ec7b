import type { Caller } from "../../protocol/caller.ts";
import type { Control, StopAck, StopEffect } from "../../protocol/interactive.ts";
import { operationDigest } from "../../protocol/request-digests.ts";
import { requireControlToStop } from "./control.ts";
import type { Core } from "./core.ts";
import { stopAndWait } from "./ending.ts";
import type { OperationCommand } from "./interactive.ts";
import { internalKey } from "./ledger.ts";
import { type Performed, perform } from "./operations.ts";
import { readmit } from "./readmit.ts";
import { requireIncarnation, staleRef } from "./target.ts";

type Stopped = { effect: StopEffect };

export async function stop(core: Core, caller: Caller, command: OperationCommand): Promise<Performed<Stopped>> {
  const { BATON_CLOSE_DEADLINE_MS, BATON_KILL_GRACE_MS } = core.settings;
  const deadlineMs = Date.now() + BATON_CLOSE_DEADLINE_MS + BATON_KILL_GRACE_MS;
  const operation = { key: command.operationId, digest: command.requestDigest, caller, deadlineMs };
  const performed = await perform<Stopped>(core, operation, () => {
    const { incarnationId, end } = requireIncarnation(core.state, command.refDigest);
    if (end) return { done: { effect: "not_live" } };
    requireControlToStop(core.state.control, command.control, Date.now());
    return { action: { kind: "stop", incarnationId, generation: command.control.generation } };
  });
  await core.reporter.flush();
  return performed;
}

/** A stop that needs no claim. Each incarnation has one, whose id, control and digest never change. */
export async function lifecycleStop(
  core: Core,
  caller: Caller,
  target: { incarnationId: string; refDigest: string },
): Promise<StopAck> {
  const operationId = `lifecycle-stop-${target.incarnationId}`;
  const key = internalKey(operationId);
  const launched = core.starts.launched(target.incarnationId);
  const digest = target.refDigest;
  const recorded = (): boolean => core.ledger.get(key)?.digest === digest;
  if (!recorded()) requireIncarnation(core.state, digest);
  if (!launched) throw staleRef();

  const effect = recorded() ? "not_live" : await stopAndWait(core, caller, "lifecycle");
  readmit(core, caller);
  const { status, outcome } = await perform<Stopped>(core, { key, digest, caller, deadlineMs: 0 }, () => ({
    done: { effect },
  }));
  await core.reporter.flush();
  const control: Control = { ...launched.control, leaseId: "lifecycle", holderId: "lifecycle" };
  const fields = { operationId, ref: launched.ref, control };
  return { ...fields, requestDigest: operationDigest("stop", fields), status, effect: outcome?.effect ?? effect };
}
