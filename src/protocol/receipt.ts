import * as z from "zod";
import { Count, Digest, Identifier, Text } from "./fields.ts";
import { Effort, Harness, ModelName } from "./profile.ts";

export const AxisResult = z.strictObject({
  axis: z.string().max(64),
  path: z.string(),
  disposition: z.enum(["behavior", "control", "overridden", "unsupported"]),
  owner: z.enum(["executor", "runtime"]),
  mechanism: z.string().regex(/^[A-Za-z0-9._:/-]{1,200}$/),
  reason: z.string().optional(),
});
export type AxisResult = z.infer<typeof AxisResult>;

const PublicName = z.string().regex(/^[A-Za-z0-9][A-Za-z0-9._~:/+-]{0,499}$/);

/** What a launch did with its profile. */
export const Receipt = z.strictObject({
  kind: z.literal("agent-execution-preparation"),
  schemaVersion: z.literal(1),
  preparationId: Identifier,
  requestDigest: Digest,
  authoredProfileDigest: Digest,
  effectiveProfileDigest: Digest,
  backend: Identifier,
  harness: Harness,
  harnessVersion: Identifier,
  resolvedModel: z.strictObject({
    requested: ModelName,
    resolved: ModelName.min(1),
    provider: ModelName.optional(),
    reasoningEffort: z
      .strictObject({
        requested: Effort,
        resolved: Effort.optional(),
        fidelity: z.enum(["exact", "clamped", "unsupported"]),
      })
      .optional(),
  }),
  workspace: z.strictObject({
    leaseId: PublicName,
    provider: PublicName,
    identityDigest: Digest,
    isolation: Identifier,
    sourceSnapshotDigest: Digest,
    sourceSnapshotPolicy: z.strictObject({ kind: Identifier, name: Identifier, version: Count, digest: Digest }),
    preparedWorkspaceDigest: Digest,
    profileActivationDigest: Digest,
  }),
  axisResults: z.array(AxisResult),
  executionPlanDigest: Digest,
  materializer: z.strictObject({ name: Identifier, version: Text }),
  expiresAtMs: Count,
  digest: Digest,
});
export type Receipt = z.infer<typeof Receipt>;
