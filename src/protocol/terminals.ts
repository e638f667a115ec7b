import * as z from "zod";
import { Count, Dimension, Identifier, Size, SystemText, Text, Time } from "./fields.ts";
import { ExitCause, StopEffect } from "./interactive.ts";
import { Holder, InputData } from "./terminal-frames.ts";

export const CreateTerminalRequest = z.object({
  name: Text.optional(),
  shell: SystemText.optional(),
  cwd: SystemText.optional(),
  cols: Dimension.optional(),
  rows: Dimension.optional(),
  record: z.boolean().optional(),
});
export type CreateTerminalRequest = z.infer<typeof CreateTerminalRequest>;

export const CreatedTerminal = z.object({ sessionId: Identifier, shell: Text, cwd: Text, streamUrl: z.string() });
export type CreatedTerminal = z.infer<typeof CreatedTerminal>;

export const TerminalInputRequest = z.object({ data: InputData });

export const ClosedTerminal = z.object({ sessionId: Identifier, effect: StopEffect });
export type ClosedTerminal = z.infer<typeof ClosedTerminal>;

export const TerminalInfo = z.object({
  sessionId: Identifier,
  name: Text,
  shell: Text,
  cwd: Text,
  ...Size.shape,
  createdAt: Time,
  lastActivityAt: Time,
  isRunning: z.boolean(),
  command: Text.optional(),
  ...ExitCause.shape,
  kind: z.enum(["plain", "interactive"]),
  incarnationId: z.uuid(),
  holder: Holder.optional(),
  generation: Count,
  viewers: Count,
  /** False when the sidecar's confinement gives the process no terminal. */
  tty: z.boolean().optional(),
});
export type TerminalInfo = z.infer<typeof TerminalInfo>;

export const streamUrl = (sessionId: string): string => `/terminals/${encodeURIComponent(sessionId)}/ws`;
