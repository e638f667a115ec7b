import * as z from "zod";
import { Digest, Identifier, Text, Time } from "./fields.ts";
import { Run } from "./interactive.ts";
import { TEXT_MAX_CHARS } from "./limits.ts";
import { EVENT_LIMITS } from "./run-limits.ts";

/** The levels of an event that are above a tool's input. */
const ENVELOPE_DEPTH = 4;

function fitsAnEvent(value: unknown, depthLeft: number): boolean {
  if (typeof value === "string") return value.length <= TEXT_MAX_CHARS;
  if (typeof value !== "object" || value === null) return true;
  const entries = Object.entries(value);
  if (depthLeft === 0 || entries.length > EVENT_LIMITS[Array.isArray(value) ? "arrayItems" : "keys"]) return false;
  return entries.every(([key, child]) => key.length <= TEXT_MAX_CHARS && fitsAnEvent(child, depthLeft - 1));
}

export const ToolInput = z
  .record(z.string(), z.unknown())
  .refine((input) => fitsAnEvent(input, EVENT_LIMITS.depth - ENVELOPE_DEPTH), { error: "is too large for an event" });
export type ToolInput = z.infer<typeof ToolInput>;

export const Grant = z.enum(["allow_once", "allow_session", "allow_always", "deny"]);
export type Grant = z.infer<typeof Grant>;

export const GrantOptions = z
  .array(z.object({ value: Grant, label: Text }))
  .min(1)
  .max(Grant.options.length);

export const Subject = z.discriminatedUnion("type", [
  z.object({ type: z.literal("command"), command: Text }),
  z.object({ type: z.literal("tool"), toolName: Text, input: ToolInput }),
]);
export type Subject = z.infer<typeof Subject>;

const Binding = Run.omit({ requestDigest: true }).extend({ interactionId: Identifier });
const AnswerBinding = Binding.extend({ requestDigest: Digest });

const GrantField = z.object({
  name: z.literal("grant"),
  label: Text,
  required: z.literal(true),
  type: z.literal("select"),
  options: GrantOptions,
});

export const InteractionRequest = z.object({
  id: Identifier,
  kind: z.literal("permission"),
  title: Text,
  subject: Subject,
  answerSpec: z.object({ fields: z.tuple([GrantField]) }),
  binding: Binding,
  requestDigest: Digest,
});
export type InteractionRequest = z.infer<typeof InteractionRequest>;

export const InteractionResponse = z.strictObject({
  id: Identifier,
  outcome: z.enum(["accepted", "declined", "cancelled"]),
  data: z.record(z.string(), z.json()).optional(),
});
export type InteractionResponse = z.infer<typeof InteractionResponse>;

export const AnswerCommand = z.strictObject({
  operationId: Identifier,
  binding: AnswerBinding,
  commandDigest: Digest,
  response: InteractionResponse,
});
export type AnswerCommand = z.infer<typeof AnswerCommand>;

export const Resolution = z.strictObject({
  status: z.enum(["accepted", "already_resolved_same"]),
  operationId: z.string(),
  responseDigest: Digest,
  interactionId: Identifier,
  sessionId: Identifier,
  outcome: InteractionResponse.shape.outcome,
  deliveryState: z.enum(["pending", "delivering", "delivered", "delivery_failed", "backend_lost", "effect_unknown"]),
  delivered: z.boolean(),
  resolvedAt: Time,
  binding: AnswerBinding.optional(),
});
export type Resolution = z.infer<typeof Resolution>;

export const Answered = z.discriminatedUnion("success", [
  z.strictObject({ success: z.literal(true), resolution: Resolution }),
  z.strictObject({
    success: z.literal(false),
    currentState: z.enum(["already_resolved_different", "binding_mismatch"]),
    existingResponseDigest: Digest.optional(),
  }),
]);
export type Answered = z.infer<typeof Answered>;
