import * as z from "zod";
import { Count, Digest, Identifier, SystemText, Text, Time } from "./fields.ts";
import { Run, Verdict } from "./interactive.ts";
import { Harness, ModelName, Profile } from "./profile.ts";
import { RunEnd, RunError, Usage } from "./run-link.ts";

export const EXECUTION_ID_HEADER = "x-execution-id";
export const DETACH_HEADER = "x-agent-detach";

/** `backend.type` may name the harness in its place. */
export const RunProfile = Profile.partial({ harness: true });
export type RunProfile = z.infer<typeof RunProfile>;

export const ProfileRequest = z.object({ profile: RunProfile });
export const CachedProfile = z.object({ sha256: z.string() });

export const BackendRequest = z
  .strictObject({
    type: Harness,
    model: z.union([ModelName, z.strictObject({ provider: ModelName, model: ModelName }).partial()], {
      error: "must be a name, or {provider, model}. A key or a URL goes in the sandbox's write-only environment",
    }),
    profile: RunProfile,
    profileSha256: z.string().regex(/^(sha256:)?[0-9a-f]{64}$/, { error: "must be what /agents/profiles gave" }),
    interactions: z.union([z.record(z.string(), z.boolean()), z.array(z.string())]),
  })
  .partial();
export type BackendRequest = z.infer<typeof BackendRequest>;

export const RunRequest = z.object({
  sessionId: Identifier,
  /** Checked one by one, since a bad part has an error code of its own. */
  parts: z.array(z.looseObject({ type: z.string(), text: z.unknown().optional() })).min(1),
  backend: BackendRequest.optional(),
  turnId: Identifier.optional(),
  runControlRef: Run.optional(),
  detach: z.boolean().optional(),
  /** For an id that a header cannot hold. */
  executionId: Identifier.optional(),
  cwd: SystemText.min(1).optional(),
});
export type RunRequest = z.infer<typeof RunRequest>;

export const RunResult = z.object({
  finalText: z.string(),
  response: z.string(),
  truncated: z.boolean().optional(),
  success: z.boolean(),
  usage: Usage.optional(),
  exitCode: z.int().optional(),
});
export type RunResult = z.infer<typeof RunResult>;

/** A result with the whole text, and how the run ended. */
export const RunOutcome = RunResult.extend({
  executionId: Identifier,
  sessionId: Identifier,
  status: RunEnd.shape.status,
  error: RunError.optional(),
});
export type RunOutcome = z.infer<typeof RunOutcome>;

export const Turn = z.object({ turnId: Identifier, sessionId: Identifier, completedAt: Time, result: RunOutcome });

export const Execution = z.object({
  executionId: Identifier,
  sessionId: Identifier,
  status: z.enum(["active", ...RunEnd.shape.status.options]),
  startedAt: Count,
  completedAt: Count.optional(),
  eventCount: Count,
  lastEventId: z.string(),
});
export type Execution = z.infer<typeof Execution>;

export const ExecutionInfo = Execution.extend({ runControlRef: Run, turnId: Identifier.optional() });
export type ExecutionInfo = z.infer<typeof ExecutionInfo>;

export const HeadlessSession = z.object({
  id: Identifier,
  status: z.enum(["queued", "running", ...RunEnd.shape.status.options]),
  latestExecutionId: Identifier.optional(),
  activeExecutionId: Identifier.optional(),
  runControlRef: Run.optional(),
});
export type HeadlessSession = z.infer<typeof HeadlessSession>;

export const CreateSessionRequest = z.object({ sessionId: Identifier, backend: BackendRequest.optional() });

export const Message = z.object({
  id: z.string(),
  role: z.enum(["user", "assistant"]),
  executionId: Identifier,
  turnId: Identifier.optional(),
  timestamp: Time,
  parts: z.array(z.object({ type: z.literal("text"), text: Text })),
  truncated: z.boolean().optional(),
});
export type Message = z.infer<typeof Message>;

export const CancelRequest = z.strictObject({
  operationId: Identifier,
  run: Run,
  reason: Text.optional(),
  requestDigest: Digest,
});
export type CancelRequest = z.infer<typeof CancelRequest>;

export const InterruptRequest = z.strictObject({ sessionId: Identifier, executionId: Identifier.optional() });
export const Interrupted = z.object({ cancelled: z.boolean() });

export const CancelAck = Verdict.extend({
  operationId: Identifier,
  requestDigest: Digest,
  run: Run,
  effect: z.enum(["cancel_requested", "cancelled", "not_live", "unknown"]),
});
export type CancelAck = z.infer<typeof CancelAck>;

export const Cursor = z
  .string()
  .regex(/^\d{0,15}$/, { error: "must be the id of an event, or 0 for the beginning" })
  .transform(Number);

export const CursorQuery = z.object({ lastEventId: Cursor.optional(), since: Cursor.optional() });
export type CursorQuery = z.infer<typeof CursorQuery>;
