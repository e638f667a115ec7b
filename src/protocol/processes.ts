import * as z from "zod";
import { Count, Environment, Identifier, SystemText, Time } from "./fields.ts";
import { DAY_MS, SECOND_MS } from "./limits.ts";

export const BLOCKING_DEFAULT_MS = 30 * SECOND_MS;
const BLOCKING_MAX_MS = 600 * SECOND_MS;

// An argument is often a whole script. Linux takes 128 KiB in one.
const Argument = z
  .string()
  .max(131_071)
  .refine((text) => !text.includes("\0"), { error: "must not contain NUL" });

export const SpawnRequest = z
  .object({
    executable: SystemText.min(1),
    args: z.array(Argument).max(16_384).optional(),
    cwd: SystemText.min(1).optional(),
    env: Environment.optional(),
    inheritEnv: z.boolean().optional(),
    stdin: z.string().optional(),
    /** Zero is the same as none: 30 s for a blocking spawn, and no limit otherwise. */
    timeoutMs: Count.max(7 * DAY_MS).optional(),
    blocking: z.boolean().optional(),
    idempotencyKey: Identifier.optional(),
  })
  .refine(({ blocking, timeoutMs = 0 }) => !blocking || timeoutMs <= BLOCKING_MAX_MS, {
    path: ["timeoutMs"],
    error: `must be at most ${BLOCKING_MAX_MS} for a blocking spawn`,
  });
export type SpawnRequest = z.infer<typeof SpawnRequest>;

const identity = { pid: z.int(), command: z.string() };

/** `truncated` is set if the beginning of the output was dropped. */
const output = { exitCode: z.int(), stdout: z.string(), stderr: z.string(), truncated: z.literal(true).optional() };

export const SpawnedProcess = z.object({ ...identity, logsUrl: z.string() });
export type SpawnedProcess = z.infer<typeof SpawnedProcess>;

export const FinishedProcess = z.object({ ...identity, ...output, durationMs: Count });
export type FinishedProcess = z.infer<typeof FinishedProcess>;

export const ProcessInfo = z.object({
  ...identity,
  cwd: z.string(),
  running: z.boolean(),
  /** -1 while it runs, and 128 plus the signal's number if a signal ended it. */
  exitCode: z.int(),
  exitSignal: z.string().optional(),
  timedOut: z.literal(true).optional(),
  startedAt: Time,
  exitedAt: Time.optional(),
  idempotencyKey: Identifier.optional(),
});
export type ProcessInfo = z.infer<typeof ProcessInfo>;

const SIGNALS = [
  "HUP",
  "INT",
  "QUIT",
  "ABRT",
  "KILL",
  "USR1",
  "USR2",
  "ALRM",
  "TERM",
  "CONT",
  "STOP",
  "TSTP",
  "WINCH",
] as const;

export const SignalRequest = z.object({
  signal: z.enum(SIGNALS.map((name) => `SIG${name}` as const)).default("SIGTERM"),
  tree: z.boolean().optional(),
});
export type SignalRequest = z.input<typeof SignalRequest>;

export const LogsQuery = z.object({
  /** The id of the last event that was read, which counts bytes of output. `Last-Event-ID` does the same. */
  since: z.coerce.number().int().min(0).optional(),
  encoding: z.enum(["utf8", "base64"]).default("utf8"),
});

export type ProcessLogEvent =
  { type: "stdout" | "stderr"; data: string } | { type: "gap"; data: string; bytes: number };

export const CommandRequest = z.object({
  command: Argument.min(1),
  cwd: SystemText.min(1).optional(),
  env: Environment.optional(),
  /** In milliseconds. */
  timeout: Count.max(BLOCKING_MAX_MS).optional(),
  /** For a guarded token: the id of the approval that it was given for this command. */
  approval: Identifier.optional(),
});
export type CommandRequest = z.infer<typeof CommandRequest>;

export const CommandAnswer = z.object({ success: z.literal(true), result: z.object({ ...output, duration: Count }) });
export type CommandAnswer = z.infer<typeof CommandAnswer>;

const quoted = (word: string): string => (/^[\w@%+:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** The line that a POSIX shell would split into these words. */
export const shellLine = (words: readonly string[]): string => words.map(quoted).join(" ");
