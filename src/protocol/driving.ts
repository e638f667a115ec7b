import * as z from "zod";
import { Count, Identifier, Size } from "./fields.ts";
import { Control, IncarnationQuery, Verdict } from "./interactive.ts";
import { KIB, MIB, SECOND_MS } from "./limits.ts";

// Driving a terminal without a socket: send, output, screen and recording.

/** A send, with the input that is queued before it. */
export const SEND_MAX_BYTES = 64 * KIB;
export const QUIET_DEFAULT_MS = 250;
export const SEND_DEADLINE_DEFAULT_MS = 30 * SECOND_MS;
/** The edge drops a request that is silent for about 100 s. */
export const SEND_DEADLINE_MAX_MS = 90 * SECOND_MS;
export const OUTPUT_WAIT_MAX_MS = 30 * SECOND_MS;
export const PAGE_DEFAULT_BYTES = 12_000;
const PAGE_MIN_BYTES = 16;
const PATTERN_MAX_CHARS = 1024;

export const Key = z.enum([
  "interrupt",
  "suspend",
  "eof",
  "escape",
  "tab",
  "backspace",
  "enter",
  "up",
  "down",
  "left",
  "right",
]);
export type Key = z.infer<typeof Key>;

/** What a send types. A ledger digests this, and a guard rates it. */
export const SendInput = z.union([
  z.object({ text: z.string(), submit: z.boolean() }),
  z.object({ key: Key }),
  z.object({ eof: z.literal(true) }),
]);
export type SendInput = z.infer<typeof SendInput>;

/** Gives `Sent`, once the PTY has taken the last byte. Refuses if it cannot begin within `deadlineMs`. */
export const SendAction = z.object({
  kind: z.literal("send"),
  incarnationId: z.uuid(),
  generation: Count,
  input: SendInput,
  deadlineMs: Count,
});
export type SendAction = z.infer<typeof SendAction>;

/** `from` is where the output stood when the first byte was typed. */
export const Sent = z.object({ from: Count });
export type Sent = z.infer<typeof Sent>;

export const untilPattern = (source: string): RegExp => new RegExp(source, "m");

const Until = z
  .string()
  .min(1)
  .max(PATTERN_MAX_CHARS)
  .superRefine((source, context) => {
    try {
      untilPattern(source);
    } catch (error) {
      context.addIssue({ code: "custom", message: (error as Error).message });
    }
  });

const Format = z.enum(["plain", "raw"]);
export type Format = z.infer<typeof Format>;
const PageBytes = z.int().min(PAGE_MIN_BYTES).max(MIB);

export const WaitOptions = z.object({
  quietMs: Count.max(SEND_DEADLINE_MAX_MS).optional(),
  until: Until.optional(),
  deadlineMs: Count.max(SEND_DEADLINE_MAX_MS).optional(),
  format: Format.optional(),
  maxBytes: PageBytes.optional(),
});
export type WaitOptions = z.infer<typeof WaitOptions>;

export const SendRequest = WaitOptions.extend({
  operationId: Identifier,
  text: z.string().optional(),
  /** Whether Enter follows the text. It does by default. */
  submit: z.boolean().optional(),
  key: Key.optional(),
  eof: z.literal(true).optional(),
  /** Refuses the send if the terminal now holds another process. */
  incarnationId: z.uuid().optional(),
  control: Control.optional(),
  approval: z.string().optional(),
})
  .refine(({ text, key, eof }) => [text, key, eof].filter((part) => part !== undefined).length === 1, {
    error: "needs exactly one of text, key and eof",
  })
  .refine(({ text, submit }) => text !== undefined || !submit, { error: "goes only with text", path: ["submit"] });
export type SendRequest = z.infer<typeof SendRequest>;

export function sendInput({ text, submit = true, key }: SendRequest): SendInput {
  if (text !== undefined) return { text, submit };
  return key ? { key } : { eof: true };
}

/** The Worker asks the sidecar this after a send is accepted or replayed. It changes nothing. */
export const WaitRequest = WaitOptions.extend({ ...Sent.shape, incarnationId: z.uuid() });
export type WaitRequest = z.infer<typeof WaitRequest>;

export const OutputPage = z.object({
  output: z.string(),
  /** Where the next page starts. */
  cursor: Count,
  /** Whether another page is ready now. */
  more: z.boolean(),
  /** Output before this page that is no longer kept. */
  gap: z.object({ from: Count, to: Count }).optional(),
  incarnationId: z.uuid(),
  isRunning: z.boolean(),
  exitCode: z.int().optional(),
  exitSignal: z.string().optional(),
});
export type OutputPage = z.infer<typeof OutputPage>;

export const WaitResult = OutputPage.extend({
  reason: z.enum(["quiet", "matched", "exited", "deadline", "slow_pattern"]),
});
export type WaitResult = z.infer<typeof WaitResult>;

/** `unavailable`: the input was typed, but what followed could not be read. A retry reads it again. */
export const SendAnswer = Verdict.extend({
  operationId: Identifier,
  ...Sent.partial().shape,
  ...WaitResult.partial().shape,
  reason: z.enum([...WaitResult.shape.reason.options, "unavailable"]).optional(),
});
export type SendAnswer = z.infer<typeof SendAnswer>;

const digits = z.string().regex(/^\d+$/, { error: "must be a whole number" }).transform(Number);

export const OutputQuery = IncarnationQuery.extend({
  cursor: digits.pipe(Count).optional(),
  waitMs: digits.pipe(Count.max(OUTPUT_WAIT_MAX_MS)).optional(),
  maxBytes: digits.pipe(PageBytes).optional(),
  format: Format.optional(),
});
export type OutputQuery = z.infer<typeof OutputQuery>;

export const ScreenAnswer = OutputPage.pick({
  incarnationId: true,
  isRunning: true,
  exitCode: true,
  exitSignal: true,
}).extend({
  ...Size.shape,
  lines: z.array(z.string()),
  /** Counted from 0. */
  cursor: z.object({ x: Count, y: Count, visible: z.boolean() }),
  /** The cursor of `output` from which what follows this screen can be read. */
  outputCursor: Count,
  title: z.string(),
  modes: z.object({
    bracketedPaste: z.boolean(),
    alternateScreen: z.boolean(),
    applicationCursorKeys: z.boolean(),
    synchronizedOutput: z.boolean(),
    mouse: z.boolean(),
    focusEvents: z.boolean(),
    /** The flags of the kitty keyboard protocol; 0 when it is off. */
    kittyKeyboard: Count,
  }),
});
export type ScreenAnswer = z.infer<typeof ScreenAnswer>;

export const RECORDING_MEDIA_TYPE = "application/x-asciicast";
