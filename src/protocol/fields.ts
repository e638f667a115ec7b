import * as z from "zod";
import { DIMENSION_MAX, IDENTIFIER_MAX_CHARS, LEASE_MAX_SECONDS, TEXT_MAX_CHARS } from "./limits.ts";

const wellFormed = (text: string): boolean => text.isWellFormed();

export const Identifier = z
  .string()
  .min(1)
  .max(IDENTIFIER_MAX_CHARS)
  .refine((id) => wellFormed(id) && id === id.trim() && id !== "." && id !== "..", {
    error: 'must be well-formed Unicode with no outer whitespace, and not "." or ".."',
  });

export const Text = z.string().max(TEXT_MAX_CHARS).refine(wellFormed, { error: "must be well-formed Unicode" });

/** Text that reaches a path, an argument or a variable, which NUL would cut short. */
export const SystemText = Text.refine((text) => !text.includes("\0"), { error: "must not contain NUL" });

export const Digest = z
  .string()
  .regex(/^sha256:[0-9a-f]{64}$/, { error: "must be sha256: and 64 lower-case hex digits" });
export const Time = z.iso.datetime();
export const Count = z.int().min(0);
export const LeaseSeconds = z.int().min(1).max(LEASE_MAX_SECONDS);
export const Dimension = z.int().min(1).max(DIMENSION_MAX);

export const Size = z.object({ cols: Dimension, rows: Dimension });
export type Size = z.infer<typeof Size>;

export const Environment = z.record(
  z.string().regex(/^[^=\0]{1,512}$/, { error: "must be a variable name without = or NUL" }),
  SystemText,
);
export type Environment = z.infer<typeof Environment>;

export const isoTime = (epochMs: number): string => new Date(epochMs).toISOString();
