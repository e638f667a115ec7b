import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { promisify } from "node:util";
import { digest } from "../../../protocol/digest.ts";
import { DAY_MS } from "../../../protocol/limits.ts";
import type { AxisResult, Receipt } from "../../../protocol/receipt.ts";
import type { Plan } from "./plan.ts";

const POLICY = { kind: "provider-declared", name: "git-head", version: 1 };
/** Clients check the expiry whenever they see the receipt, and a retried start returns the same one for ever. */
const RECEIPT_LIFE_MS = 3650 * DAY_MS;
const GIT_TIMEOUT_MS = 5000;

export interface ReceiptFacts {
  requestDigest: string;
  executable: string;
  harnessVersion: string;
  sidecarVersion: string;
  gitHead: string | null;
  /** The paths of the profile's own files. */
  workspaceFiles: string[];
  rows: AxisResult[];
  nowMs: number;
}

const inRepository = (dir: string): boolean =>
  existsSync(join(dir, ".git")) || (dirname(dir) !== dir && inRepository(dirname(dir)));

export async function gitHead(cwd: string): Promise<string | null> {
  if (!inRepository(cwd)) return null;
  return promisify(execFile)("git", ["rev-parse", "--verify", "HEAD"], { cwd, timeout: GIT_TIMEOUT_MS }).then(
    ({ stdout }) => stdout.trim(),
    () => null,
  );
}

export function buildReceipt(plan: Plan, facts: ReceiptFacts): Receipt {
  const { profile, effort, cwd } = plan;
  const { harness, model } = profile;
  const effective =
    effort?.fidelity === "clamped" ? { ...profile, model: { ...model, reasoningEffort: effort.resolved } } : profile;
  const identityDigest = digest({ path: cwd });
  const sourceSnapshotDigest = digest({ gitHead: facts.gitHead });
  const files = facts.workspaceFiles.map((path) => relative(cwd, path)).sort();
  const body: Omit<Receipt, "digest"> = {
    kind: "agent-execution-preparation",
    schemaVersion: 1,
    preparationId: randomUUID(),
    requestDigest: facts.requestDigest,
    authoredProfileDigest: digest(profile),
    effectiveProfileDigest: digest(effective),
    backend: harness,
    harness,
    harnessVersion: facts.harnessVersion,
    resolvedModel: {
      requested: model?.default ?? "",
      resolved: plan.resolvedModel ?? "default",
      ...(model?.provider !== undefined && { provider: model.provider }),
      ...(effort && { reasoningEffort: effort }),
    },
    workspace: {
      leaseId: `ws-${identityDigest.slice(-32)}`,
      provider: "baton",
      identityDigest,
      isolation: "shared",
      sourceSnapshotDigest,
      sourceSnapshotPolicy: { ...POLICY, digest: digest(POLICY) },
      preparedWorkspaceDigest: digest({ identityDigest, sourceSnapshotDigest, files }),
      profileActivationDigest: digest(facts.rows),
    },
    axisResults: facts.rows,
    executionPlanDigest: digest({
      executable: basename(facts.executable),
      flags: plan.args.flatMap((arg) => /^--?[\w-]+/.exec(arg) ?? []),
      variables: Object.keys(plan.env).sort(),
    }),
    materializer: { name: "baton", version: facts.sidecarVersion },
    expiresAtMs: facts.nowMs + RECEIPT_LIFE_MS,
  };
  return { ...body, digest: digest(body) };
}
