import * as z from "zod";
import { LEASE_MAX_SECONDS } from "./limits.ts";

const whole = (min: number, max: number, fallback: number): z.ZodDefault<z.ZodCoercedNumber> =>
  z.coerce.number().int().min(min).max(max).default(fallback);

/** What an operator may tune, as Worker variables. Zero turns a timeout off. */
export const Settings = z.object({
  BATON_LEASE_SECONDS: whole(1, LEASE_MAX_SECONDS, 12 * 60 * 60),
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
});
export type Settings = z.infer<typeof Settings>;
