import * as z from "zod";
import { Count, Digest, Dimension, Identifier, LeaseSeconds, SystemText, Text, Time } from "./fields.ts";
import { AGENT_WAIT_MAX_MS } from "./limits.ts";
import { Profile } from "./profile.ts";
import { Receipt } from "./receipt.ts";

export { operationDigest, type RunCoordinates, startRun } from "./request-digests.ts";

export const Run = z.strictObject({
  runId: Identifier,
  provider: Identifier,
  environmentId: Identifier,
  sessionId: Identifier,
  executionId: Identifier,
  requestDigest: Digest,
});
export type Run = z.infer<typeof Run>;

export const Ref = z.strictObject({ run: Run, preparationReceipt: Receipt, incarnationId: z.uuid(), startedAt: Time });
export type Ref = z.infer<typeof Ref>;

export const Control = z.strictObject({
  refDigest: Digest,
  generation: z.int().min(1),
  leaseId: Identifier,
  holderId: Identifier,
  expiresAt: Time,
});
export type Control = z.infer<typeof Control>;

export const ExitCause = z.object({ exitCode: z.int().optional(), exitSignal: Identifier.optional() });
export const Exit = ExitCause.extend({ reason: z.enum(["exited", "stopped", "lost"]) });
export type Exit = z.infer<typeof Exit>;

const Running = z.strictObject({ state: z.literal("running"), ref: Ref });
const Exited = z.strictObject({ state: z.literal("exited"), ref: Ref, endedAt: Time, ...Exit.shape });
const Unreachable = z.strictObject({ state: z.literal("unknown"), ref: Ref, message: Text, retryable: z.boolean() });
export const Status = z.discriminatedUnion("state", [Running, Exited, Unreachable]);
export type Status = z.infer<typeof Status>;

export const StartRequest = z.strictObject({
  run: Run,
  profile: Profile,
  requestedProfileDigest: Digest,
  initialPrompt: SystemText.optional(),
  cwd: SystemText.min(1).optional(),
  cols: Dimension.optional(),
  rows: Dimension.optional(),
});
export type StartRequest = z.infer<typeof StartRequest>;

export const StartAnswer = z.discriminatedUnion("state", [
  Running.extend({ control: Control, streamUrl: z.string() }),
  Exited.extend({ control: Control }),
]);
export type StartAnswer = z.infer<typeof StartAnswer>;

const operation = { operationId: Identifier, ref: Ref, requestDigest: Digest };

export const ClaimRequest = z.strictObject({ ...operation, holderId: Identifier, expectedGeneration: Count });
export type ClaimRequest = z.infer<typeof ClaimRequest>;

export const PromptRequest = z.strictObject({ ...operation, control: Control, prompt: Text.min(1) });
export type PromptRequest = z.infer<typeof PromptRequest>;

export const StopRequest = z.strictObject({ ...operation, control: Control });
export type StopRequest = z.infer<typeof StopRequest>;

export const ControlRequest = z.strictObject({ ref: Ref, control: Control });
export type ControlRequest = z.infer<typeof ControlRequest>;

export const LifecycleStopRequest = z.strictObject({ ref: Ref });
export type LifecycleStopRequest = z.infer<typeof LifecycleStopRequest>;

export const AckStatus = z.enum(["accepted", "replayed", "conflict", "unknown"]);
export const StopEffect = z.enum(["stopped", "stop_requested", "not_live", "unknown"]);
export type StopEffect = z.infer<typeof StopEffect>;

/** What the ledger says of an operation. An acknowledgement is this and an echo of the request. */
export const Verdict = z.strictObject({
  status: AckStatus,
  existingRequestDigest: Digest.optional(),
  message: Text.optional(),
  retryable: z.boolean().optional(),
});
export type Verdict = z.infer<typeof Verdict>;

export const ClaimAck = Verdict.extend({
  ...operation,
  control: Control.optional(),
  conflictReason: z.enum(["operation_reuse", "generation_mismatch"]).optional(),
  currentGeneration: Count.optional(),
});
export type ClaimAck = z.infer<typeof ClaimAck>;

export const PromptAck = Verdict.extend({ ...operation, control: Control });
export type PromptAck = z.infer<typeof PromptAck>;

export const StopAck = PromptAck.extend({ effect: StopEffect });
export type StopAck = z.infer<typeof StopAck>;

/** What a TUI seems to be doing, as far as its screen tells. */
export const AgentState = z.object({
  state: z.enum(["working", "idle", "blocked", "unknown"]),
  question: Text.optional(),
});
export type AgentState = z.infer<typeof AgentState>;

/** With an `incarnationId`, a later process of the same session is not read by mistake. */
export const IncarnationQuery = z.object({ incarnationId: Identifier.optional() });

export const AgentQuery = IncarnationQuery.extend({
  /** The states to wait for, separated by commas. */
  wait: z
    .string()
    .transform((list) => list.split(","))
    .pipe(z.array(AgentState.shape.state))
    .default([]),
  timeoutMs: z.coerce.number().int().min(0).max(AGENT_WAIT_MAX_MS).default(AGENT_WAIT_MAX_MS),
});
export type AgentQuery = z.infer<typeof AgentQuery>;

export const StartQuery = z.object({ record: z.stringbool().optional() });

export const ClaimQuery = z.object({ leaseSeconds: z.coerce.number().pipe(LeaseSeconds).optional() });
