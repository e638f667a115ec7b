import * as z from "zod";
import { GuardRules } from "./guard/rating.ts";
import { LEASE_MAX_SECONDS } from "./limits.ts";

function whole(min: number, max: number, fallback: number): z.ZodType<number> {
  const error = `must be a whole number from ${min} to ${max}.`;
  // A blank would otherwise be read as zero.
  const given = z.union([z.number(), z.string().regex(/^\s*\d+\s*$/, { error })], { error }).transform(Number);
  return given.pipe(z.int({ error }).min(min, { error }).max(max, { error })).default(fallback);
}

const Origin = z.url({ protocol: /^https?$/ }).transform((url) => new URL(url).origin);

const SECRET_MIN_CHARS = 32;
const SECRET_MIN_DISTINCT_CHARS = 8;
const SECRET_ADVICE = "Set it to the output of `openssl rand -hex 32`.";

const Secret = z
  .string({ error: `is missing. ${SECRET_ADVICE}` })
  .regex(/^[!-~]*$/, { error: `must be printable ASCII with no spaces or line ends. ${SECRET_ADVICE}` })
  .refine((secret) => secret.length >= SECRET_MIN_CHARS && new Set(secret).size >= SECRET_MIN_DISTINCT_CHARS, {
    error: `is weak: it needs at least ${SECRET_MIN_CHARS} random characters. ${SECRET_ADVICE}`,
  });

export const Secrets = z
  .object({
    BATON_ROOT_KEY: Secret,
    BATON_SIGNING_KEY: Secret,
    /** While the signing key is rotated, tokens signed with this one still verify. */
    BATON_PREVIOUS_SIGNING_KEY: Secret.optional(),
  })
  .refine((secrets) => secrets.BATON_ROOT_KEY !== secrets.BATON_SIGNING_KEY, {
    path: ["BATON_SIGNING_KEY"],
    error: `must differ from BATON_ROOT_KEY. ${SECRET_ADVICE}`,
  });
export type Secrets = z.infer<typeof Secrets>;

/** What an operator may tune, as Worker variables. Zero turns a timeout off. */
export const Settings = z.object({
  BATON_LEASE_SECONDS: whole(1, LEASE_MAX_SECONDS, 12 * 60 * 60),
  BATON_MAX_SANDBOXES: whole(1, 100_000, 10_000),
  BATON_MAX_LIVE_SESSIONS: whole(1, 10_000, 1000),
  BATON_MAX_VIEWERS: whole(1, 10_000, 500),
  BATON_REQUESTS_PER_SECOND: whole(1, 1_000_000, 20_000),
  BATON_INPUT_QUEUE_BYTES: whole(4096, 16 * 1024 * 1024, 1024 * 1024),
  BATON_IDLE_TIMEOUT_SECONDS: whole(0, 30 * 86_400, 0),
  BATON_LIFETIME_SECONDS: whole(0, 365 * 86_400, 0),
  BATON_START_DEADLINE_MS: whole(100, 120_000, 25_000),
  BATON_SEND_DEADLINE_MS: whole(100, 120_000, 25_000),
  BATON_CLOSE_DEADLINE_MS: whole(100, 120_000, 10_000),
  BATON_KILL_GRACE_MS: whole(0, 60_000, 2000),
  BATON_OFFLINE_SECONDS: whole(1, 30 * 86_400, 86_400),
  BATON_EVENT_RETENTION_DAYS: whole(1, 365, 30),
  BATON_PAUSED: z.stringbool().default(false),
  /** An operator's rules for guarded tokens, as JSON. */
  BATON_GUARD_RULES: GuardRules,
  /** Which requests get a line in the log. */
  BATON_LOG: z.enum(["off", "failures", "all"]).default("failures"),
  /** The origins whose pages may call the API, separated by commas. Without it, any may. */
  BATON_CORS_ORIGINS: z
    .string()
    .transform((list) => list.split(",").map((origin) => origin.trim()))
    .pipe(z.array(Origin))
    .optional(),
  /** Where clients reach the gateway, if a proxy in front of it changes the scheme or host. */
  BATON_PUBLIC_URL: Origin.optional(),
});
export type Settings = z.infer<typeof Settings>;
