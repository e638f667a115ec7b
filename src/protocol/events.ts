import * as z from "zod";
import type { Caller } from "./caller.ts";
import { Count, Identifier, Time } from "./fields.ts";
import { AgentState } from "./interactive.ts";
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
  state: z.enum(["starting", "running", "exited", "stopped", "lost"]),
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
