import * as fc from "fast-check";
import * as z from "zod";

type Schema = z.core.JSONSchema.JSONSchema;

export const SEED = 1;

/** Values that mean something to the receiver, by field name. With them a message gets past its first look-up. */
export type Hints = Record<string, readonly unknown[]>;

const TEXT = fc.oneof(
  fc.stringMatching(/^[a-z]{1,8}$/),
  fc.string({ unit: "binary", maxLength: 12 }),
  fc.constantFrom("__proto__", "constructor", "\0", "\ud800", "'; --", "%", "é".repeat(512), "x".repeat(16_384)),
);

/** Values of a schema's shape. Most fit it, and the rest break only a refinement. */
export const shaped = (schema: z.ZodType, hints: Hints = {}): fc.Arbitrary<unknown> =>
  fromJsonSchema(z.toJSONSchema(schema, { io: "input", unrepresentable: "any" }), hints);

function fromJsonSchema(given: Schema | boolean | undefined, hints: Hints): fc.Arbitrary<unknown> {
  const schema = typeof given === "object" ? given : {};
  const of = (part: unknown): fc.Arbitrary<unknown> => fromJsonSchema(part as Schema, hints);
  const options = schema.oneOf ?? schema.anyOf;
  if (options) return fc.oneof(...options.map(of));
  if (schema.const !== undefined) return fc.constant(schema.const);
  if (schema.enum) return fc.constantFrom(...schema.enum);
  switch (schema.type) {
    case "object": {
      if (!schema.properties) return fc.dictionary(TEXT, of(schema.additionalProperties), { maxKeys: 2 });
      const fields = Object.entries(schema.properties).map(([name, part]) => {
        const known = hints[name];
        return [name, known ? fc.oneof({ weight: 4, arbitrary: fc.constantFrom(...known) }, of(part)) : of(part)];
      });
      return fc.record<Record<string, unknown>, string>(Object.fromEntries(fields), {
        requiredKeys: schema.required ?? [],
      });
    }
    case "array":
      return fc.array(of(schema.items), { minLength: schema.minItems, maxLength: 4 });
    case "integer":
    case "number": {
      const { minimum: min = -1, maximum: max = Number.MAX_SAFE_INTEGER } = schema;
      return fc.oneof(fc.integer({ min, max: Math.min(max, min + 4) }), fc.integer({ min, max }), fc.constant(max));
    }
    case "boolean":
      return fc.boolean();
    case "string":
      if (schema.format === "uuid") return fc.uuid({ version: 4 });
      if (schema.format === "date-time") return fc.constantFrom("0000-01-01T00:00:00Z", "9999-12-31T23:59:59Z");
      return schema.pattern?.startsWith("^sha256") ? fc.constant(`sha256:${"0".repeat(64)}`) : TEXT;
    default:
      return fc.jsonValue({ maxDepth: 2 });
  }
}

/** The JSON of these values. Some have a field of another kind, or are cut short. */
export function damagedJson(values: fc.Arbitrary<unknown>): fc.Arbitrary<string> {
  const whole = values.map((value) => JSON.stringify(value));
  const swapped = fc.tuple(values, fc.nat(), fc.jsonValue({ maxDepth: 1 })).map(([value, place, other]) => {
    let countdown = place % 8;
    return JSON.stringify(value, (_, field) => (countdown-- === 0 ? other : field));
  });
  const cut = fc.tuple(whole, fc.nat(200)).map(([text, length]) => text.slice(0, length).toWellFormed());
  return fc.oneof({ weight: 12, arbitrary: whole }, { weight: 2, arbitrary: swapped }, cut);
}

/** These messages. Some have a byte changed, or are cut short. */
export function damagedBytes(messages: fc.Arbitrary<Uint8Array>): fc.Arbitrary<Uint8Array> {
  const changed = fc
    .tuple(messages, fc.nat(48), fc.nat(255))
    .map(([bytes, place, byte]) => bytes.map((old, index) => (index === place ? byte : old)));
  const cut = fc.tuple(messages, fc.nat(48)).map(([bytes, length]) => bytes.slice(0, length));
  return fc.oneof({ weight: 6, arbitrary: messages }, changed, cut);
}
