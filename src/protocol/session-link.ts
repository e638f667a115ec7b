import * as z from "zod";
import { SendAction, Sent } from "./driving.ts";
import { Failure } from "./errors.ts";
import { Count, Environment, Size, SystemText, Text } from "./fields.ts";
import { AgentState, Exit, StartRequest } from "./interactive.ts";
import { Receipt } from "./receipt.ts";
import { AnswerAction, RunAction, RunDown, RunUp } from "./run-link.ts";
import { Writer } from "./terminal-frames.ts";

// The text messages between a Session object and its sidecar. The binary ones are in session-link-frames.ts.

const Launch = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("plain"), command: SystemText.optional(), shell: SystemText.optional() }),
  StartRequest.pick({ run: true, profile: true, requestedProfileDigest: true, initialPrompt: true }).extend({
    kind: z.literal("harness"),
  }),
]);

/** The gateway's settings that the sidecar enforces for one process. Zero turns a timeout off. */
const ProcessLimits = z.object({ inputQueueBytes: Count, killGraceMs: Count, idleTimeoutMs: Count, lifetimeMs: Count });

export const StartAction = Size.extend({
  kind: z.literal("start"),
  incarnationId: z.uuid(),
  generation: Count,
  launch: Launch,
  cwd: SystemText.optional(),
  env: Environment,
  /** The values in `env` that came from the write-only environment. */
  secretNames: z.array(z.string()),
  record: z.boolean().optional(),
  limits: ProcessLimits,
  /** The viewer that is spawning it. The process starts as if that pacer had drawn up to offset 0. */
  pacer: Count.optional(),
});
export type StartAction = z.infer<typeof StartAction>;

export const Started = Size.extend({
  shell: Text.min(1),
  cwd: Text.min(1),
  receipt: Receipt.optional(),
  /** False when the operator's wrapper gives the process no terminal. */
  tty: z.boolean().optional(),
});
export type Started = z.infer<typeof Started>;

const target = { incarnationId: z.uuid(), generation: Count };

/** What an attempt asks of the sidecar, and the value of its outcome. */
export const Action = z.discriminatedUnion("kind", [
  /** Gives `Started`. */
  StartAction,
  /** Gives nothing, once Enter is written. Refuses if it cannot begin within `deadlineMs`. */
  z.object({ kind: z.literal("prompt"), ...target, text: Text, deadlineMs: Count }),
  /** Gives nothing, once the TUI's input box is empty. */
  z.object({ kind: z.literal("clear-draft"), ...target }),
  /** Queues the text whole or refuses it. Gives nothing. */
  z.object({ kind: z.literal("input"), ...target, data: z.string() }),
  SendAction,
  RunAction,
  AnswerAction,
  /** Gives `Stopped`, after the `exit` message. Only a newer generation refuses it; without one nothing does. */
  z.object({ kind: z.literal("stop"), incarnationId: z.uuid(), generation: Count.optional() }),
]);
export type Action = z.infer<typeof Action>;

export const Stopped = z.object({ effect: z.enum(["stopped", "not_live"]) });

const Nothing = z.object({});

/** What each action but a start gives. */
export const OUTCOME_VALUE = {
  prompt: Nothing,
  "clear-draft": Nothing,
  input: Nothing,
  send: Sent,
  stop: Stopped,
  run: Nothing,
  answer: Nothing,
} as const;

/** A failure that is a refusal means that nothing happened; any other, that it may have. */
export const Outcome = z.discriminatedUnion("ok", [
  z.object({ ok: z.literal(true), value: z.unknown().optional() }),
  z.object({ ok: z.literal(false), error: Failure }),
]);
export type Outcome = z.infer<typeof Outcome>;

export const SessionDown = z.discriminatedUnion("type", [
  z.object({ type: z.literal("attempt"), attempt: Count, action: Action }),
  /** The outcome is stored, so the sidecar may forget it. */
  z.object({ type: z.literal("settled"), attempt: Count }),
  /** Refuse and unqueue writes of older generations, and of this one too unless `open`. */
  z.object({ type: z.literal("fence"), generation: Count, open: z.boolean(), holderId: z.string().optional() }),
  Size.extend({ type: z.literal("resize"), generation: Count }),
  /** Asks for a catch-up from this offset, or for a repaint, and starts the output if it was not watched. */
  z.object({ type: z.literal("sync"), id: Count, from: Count.optional() }),
  /** The last viewer left. With `hold` the pacer dropped and may return, so pacing lasts until it stalls. */
  z.object({ type: z.literal("unwatch"), hold: z.boolean() }),
  /**
   * The pacer has drawn up to `offset`; the process waits for it. With no `pacer` the object has received up to there
   * (it says so every `ACK_EVERY_BYTES`), and the process runs free.
   */
  z.object({ type: z.literal("drawn"), offset: Count, pacer: Count.optional() }),
  /** Answered at once with `typed` and `resend`. The sidecar keeps the higher of its own count and this one. */
  z.object({ type: z.literal("writer"), writer: Writer }),
  ...RunDown.options,
]);
export type SessionDown = z.infer<typeof SessionDown>;

export const SessionUp = z.discriminatedUnion("type", [
  /**
   * First on every link, which starts unwatched. `attempts` are all that arrived and are not settled. The messages that
   * the object may have missed follow it: `outcome` for each finished attempt, then `size`, `agent` and `exit`.
   */
  z.object({ type: z.literal("hello"), incarnationId: z.uuid().optional(), attempts: z.array(Count).max(10_000) }),
  z.object({ type: z.literal("outcome"), attempt: Count, outcome: Outcome }),
  /** After the start's outcome and all of the output. The terminal still answers `sync` for a while. */
  z.object({ type: z.literal("exit"), incarnationId: z.uuid(), exit: Exit }),
  Size.extend({ type: z.literal("size") }),
  z.object({ type: z.literal("agent"), agent: AgentState }),
  /** Output outran the link. The sidecar is unwatched again, and every viewer needs a repaint. */
  z.object({ type: z.literal("skipped") }),
  /** The pacer made no progress for `PACER_STALL_MS`, and the process runs free. */
  z.object({ type: z.literal("stalled") }),
  /** Batched, so that it never delays an echo. */
  z.object({ type: z.literal("typed"), writer: Count, seq: Count, resend: z.boolean().optional() }),
  /** This input was not typed. Its number, if it had one, is used up. */
  z.object({ type: z.literal("refused"), writer: Count, error: Failure }),
  ...RunUp.options,
]);
export type SessionUp = z.infer<typeof SessionUp>;
