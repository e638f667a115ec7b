import * as z from "zod";

export const Level = z.enum(["safe", "confirm", "block"]);
export type Level = z.infer<typeof Level>;

/** `reason` completes "This input …", and quotes none of it. */
export type Rating = { level: Level; reason: string };

export const safe = (reason: string): Rating => ({ level: "safe", reason });
export const confirm = (reason: string): Rating => ({ level: "confirm", reason });
export const block = (reason: string): Rating => ({ level: "block", reason });

export const READS = safe("only reads");
export const RUNS_FETCHED = block("runs code that it downloads or decodes");
export const SENDS_OUT = block("sends local data out");
export const UNKNOWN = confirm("is not known to be harmless");

/** The first of the most severe. */
export const worst = (ratings: readonly (Rating | undefined)[]): Rating =>
  ratings.reduce<Rating>((most, next) => (next && severity(next) > severity(most) ? next : most), ratings[0] ?? READS);

// Of two that need confirmation, the one that can say why is the more useful.
const severity = (rating: Rating): number => 2 * Level.options.indexOf(rating.level) - (rating === UNKNOWN ? 1 : 0);

const Pattern = z
  .string()
  .min(1)
  .transform((source, context) => {
    try {
      return { anywhere: new RegExp(source), whole: new RegExp(`^(?:${source})$`) };
    } catch {
      context.issues.push({ code: "custom", message: "must be a regular expression", input: source });
      return z.NEVER;
    }
  });

const Rule = z.strictObject({
  level: Level,
  pattern: Pattern,
  reason: z.string().max(200).default("matches an operator's rule"),
});
export type Rule = z.infer<typeof Rule>;

/** An operator's rules: a list, or its JSON. */
export const GuardRules = z
  .preprocess(
    (value) => {
      try {
        return typeof value === "string" ? JSON.parse(value) : value;
      } catch {
        return value;
      }
    },
    z.array(Rule, { error: "must be a JSON list of {level, pattern, reason}" }).max(256),
  )
  .default([]);
