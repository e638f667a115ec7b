import type * as z from "zod";
import { BatonError } from "./errors.ts";
import { JSON_MAX_DEPTH } from "./limits.ts";

/** Checks a value against its schema, naming the first field at fault. */
export function parse<Schema extends z.ZodType>(schema: Schema, value: unknown, what: string): z.output<Schema> {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const issue = result.error.issues[0];
  const field = issue?.path.join(".") || what;
  throw new BatonError("VALIDATION_ERROR", `${field}: ${issue?.message}`.slice(0, 1000).toWellFormed());
}

export function parseJson<Schema extends z.ZodType>(schema: Schema, text: string, what: string): z.output<Schema> {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    throw new BatonError("VALIDATION_ERROR", `${what}: is not valid JSON.`);
  }
  const fault = shapeFault(value, JSON_MAX_DEPTH);
  if (fault) throw new BatonError("VALIDATION_ERROR", `${what}: ${fault}.`);
  return parse(schema, value, what);
}

// What passes here has an RFC 8785 form, and cannot overflow the stack of whatever walks it next.
function shapeFault(value: unknown, depthLeft: number): string | undefined {
  if (typeof value === "string") return value.isWellFormed() ? undefined : "holds text that is not well-formed Unicode";
  if (typeof value === "number") return Number.isFinite(value) ? undefined : "holds a number that is out of range";
  if (typeof value !== "object" || value === null) return undefined;
  if (depthLeft === 0) return `is nested deeper than ${JSON_MAX_DEPTH} levels`;
  // A schema would drop this key without a word, and a digest of the rest would not be the sender's.
  if (Object.hasOwn(value, "__proto__")) return 'has a key named "__proto__"';
  for (const child of Array.isArray(value) ? value : [...Object.keys(value), ...Object.values(value)]) {
    const fault = shapeFault(child, depthLeft - 1);
    if (fault) return fault;
  }
  return undefined;
}
