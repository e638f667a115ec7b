import { BatonError } from "../../protocol/errors.ts";
import type { Core } from "./core.ts";
import { internalKey } from "./ledger.ts";
import type { Plan } from "./state.ts";

// A writer whose socket died before `ready` dials again with the same init. By then its terminal may have been erased or
// replaced by another, so only the ledger can tell that its command has run.
const keyOf = (plan: Plan): string | undefined =>
  plan.kind === "plain" && plan.spawnerId !== undefined ? internalKey(`spawn ${plan.spawnerId}`) : undefined;

/** For a start that has, or may have, launched something. The caller saves. */
export function recordSpawner({ ledger }: Core, plan: Plan): void {
  const key = keyOf(plan);
  if (key) ledger.add(key, { digest: "" });
}

export function requireFirstSpawn({ ledger }: Core, plan: Plan): void {
  const key = keyOf(plan);
  if (!key || !ledger.get(key)) return;
  throw new BatonError("EXPIRED", "The terminal that this writer spawned is gone. Open another as a new writer.");
}
