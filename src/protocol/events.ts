import * as z from "zod";
import type { Caller } from "./caller.ts";
import type { Failure } from "./errors.ts";
import { Count, Identifier, Time } from "./fields.ts";
import { AgentState } from "./interactive.ts";
import { PageLimit } from "./sandboxes.ts";
import { TerminalInfo } from "./terminals.ts";

/** One act in a sandbox's log. `data` holds ids, digests and counts: never a secret, a prompt or a keystroke. */
export const LogEvent = z.object({
  type: z.string(),
  at: Time,
  sessionId: Identifier.optional(),
  keyId: z.string().optional(),
  tokenId: z.string().optional(),
  subject: Identifier.optional(),
  data: z.record(z.string(), z.union([z.string(), z.number(), z.boolean()]).optional()),
});
export type LogEvent = z.infer<typeof LogEvent>;

export const actor = (caller: Caller | undefined): Pick<LogEvent, "keyId" | "tokenId" | "subject"> => ({
  keyId: caller?.keyId,
  tokenId: caller?.token?.id,
  subject: caller?.token?.subject,
});

/** What a Session tells its Sandbox about itself, for lists. */
export const SessionSummary = z.object({
  sessionId: Identifier,
  kind: z.enum(["plain", "interactive", "headless"]),
  state: z.enum(["running", "exited", "stopped", "lost"]),
  harness: z.string().optional(),
  agent: AgentState.optional(),
  terminal: TerminalInfo.optional(),
  /** The session as `/agents/sessions` lists it, if it has had a headless run. */
  headless: z.record(z.string(), z.json()).optional(),
  /** Rises with every change, so that a late report cannot undo a newer one. */
  revision: Count,
  updatedAt: Time,
});
export type SessionSummary = z.infer<typeof SessionSummary>;

/** An event as a feed gives it. `id` rises within one feed, and is the cursor for what follows. */
export const FeedEvent = LogEvent.extend({ id: Count, sandboxId: Identifier });
export type FeedEvent = z.infer<typeof FeedEvent>;

export const EventQuery = z.object({
  /** Exclusive. `0` is the oldest event kept, and `now` the newest. */
  since: z.union([z.literal("now"), z.coerce.number().int().min(0)]).optional(),
  /** Without `since`: begin this many events before the end. */
  last: z.coerce.number().int().min(1).max(1000).optional(),
  limit: PageLimit,
  sandboxId: Identifier.optional(),
  sessionId: Identifier.optional(),
  tokenId: Identifier.optional(),
  subject: Identifier.optional(),
  type: Identifier.optional(),
});
export type EventQuery = z.infer<typeof EventQuery>;

export const EventPage = z.object({
  events: z.array(FeedEvent),
  cursor: Count,
  /** More events follow at once. */
  more: z.boolean(),
  /** Events after the cursor that was asked for had already passed out of the log. */
  gap: z.boolean().optional(),
});
export type EventPage = z.infer<typeof EventPage>;

/** A message of a followed feed. In SSE an `event` is an unnamed event with the `FeedEvent` as its data. */
export type FeedFrame =
  | { type: "event"; event: FeedEvent }
  | { type: "ready"; cursor: number }
  | { type: "gap" | "heartbeat" }
  | ({ type: "error" } & Failure);

export const FleetSession = SessionSummary.extend({ sandboxId: Identifier });
export type FleetSession = z.infer<typeof FleetSession>;

export const SessionQuery = z.object({
  sandboxId: Identifier.optional(),
  state: SessionSummary.shape.state.optional(),
  kind: SessionSummary.shape.kind.optional(),
  agent: AgentState.shape.state.optional(),
  limit: PageLimit,
  cursor: z.coerce.number().int().min(0).optional(),
});
export type SessionQuery = z.infer<typeof SessionQuery>;

export const SessionPage = z.object({
  /** Newest first. */
  sessions: z.array(FleetSession),
  /** Absent on the last page. */
  cursor: Count.optional(),
  /** Following `/v1/events` from here misses no later change. */
  eventCursor: Count,
});
export type SessionPage = z.infer<typeof SessionPage>;
