import * as z from "zod";
import { Count, Environment, Identifier, SystemText, Text } from "./fields.ts";
import { Profile } from "./profile.ts";
import { Grant, GrantOptions, Subject, ToolInput } from "./run-interactions.ts";

// What a Session object and its sidecar say about headless runs. On the link a run is named by an incarnation id.

const incarnationId = z.uuid();

/** Queues a run behind the session's others, or refuses it as an interactive start would be. */
export const RunAction = z.object({
  kind: z.literal("run"),
  incarnationId,
  text: z.string(),
  profile: Profile,
  cwd: SystemText.optional(),
  env: Environment,
  /** Runs with the same thread and harness are turns of one conversation. */
  thread: z.uuid(),
  /** The agent's own name for that conversation, once it has begun. */
  conversationId: Identifier.optional(),
  /** If false, a permission is denied without asking. */
  asks: z.boolean(),
  limits: z.object({ killGraceMs: Count, idleTimeoutMs: Count, lifetimeMs: Count }),
});
export type RunAction = z.infer<typeof RunAction>;

/** Without `grant` the question is dismissed. Refused if the agent no longer waits for it. */
export const AnswerAction = z.object({
  kind: z.literal("answer"),
  incarnationId,
  interactionId: Identifier,
  grant: Grant.optional(),
});
export type AnswerAction = z.infer<typeof AnswerAction>;

export const ToolState = z.object({
  status: z.enum(["pending", "running", "completed", "error"]),
  input: ToolInput,
  title: Text.optional(),
  output: Text.optional(),
  error: Text.optional(),
});
export type ToolState = z.infer<typeof ToolState>;

export const RunError = z.object({
  code: z.enum(["EXECUTION_FAILED", "EXECUTION_INTERRUPTED", "OUTPUT_LIMIT_EXCEEDED", "CONVERSATION_LOST", "TIMEOUT"]),
  message: Text,
});
export type RunError = z.infer<typeof RunError>;

export const Usage = z.object({ inputTokens: Count, outputTokens: Count });

export const RunEnd = z.object({
  status: z.enum(["completed", "failed", "cancelled"]),
  error: RunError.optional(),
  usage: Usage.optional(),
  exitCode: z.int().optional(),
});
export type RunEnd = z.infer<typeof RunEnd>;

export const Question = z.object({ id: Identifier, title: Text, subject: Subject, options: GrantOptions });
export type Question = z.infer<typeof Question>;

/** What happened in a run, as its sidecar tells it. */
export const RunReport = z.discriminatedUnion("type", [
  z.object({ type: z.literal("started") }),
  z.object({ type: z.literal("processing"), conversationId: Identifier.optional() }),
  z.object({ type: z.enum(["text", "reasoning"]), text: Text }),
  z.object({ type: z.literal("tool"), callId: Text.min(1).max(256), tool: Text, state: ToolState }),
  Question.extend({ type: z.literal("asked") }),
  z.object({ type: z.literal("withdrawn"), id: Identifier }),
  RunEnd.extend({ type: z.literal("end") }),
]);
export type RunReport = z.infer<typeof RunReport>;

export const RunUp = z.discriminatedUnion("type", [
  /** On every link, after the outcomes: the runs that the sidecar has. Any other is lost. */
  z.object({ type: z.literal("runs"), held: z.array(incarnationId).max(10_000) }),
  /** Batches count from 1, and are sent again on every link until they are `run-stored`. */
  z.object({ type: z.literal("run-reports"), incarnationId, batch: Count, reports: z.array(RunReport).min(1) }),
]);
export type RunUp = z.infer<typeof RunUp>;

export const RunDown = z.discriminatedUnion("type", [
  z.object({ type: z.literal("run-stored"), incarnationId, batch: Count }),
  /** Sent again on every link until the run has ended. */
  z.object({ type: z.literal("run-cancel"), incarnationId }),
  /** The session was erased, so its idle agents may go. */
  z.object({ type: z.literal("run-forget"), thread: z.uuid() }),
]);
export type RunDown = z.infer<typeof RunDown>;
