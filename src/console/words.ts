import { DAY_MS, HOUR_MS, MINUTE_MS } from "../protocol/limits.ts";

const relative = new Intl.RelativeTimeFormat("en", { style: "short" });

export function timeFrom(nowMs: number, time: string): string {
  const ms = Date.parse(time) - nowMs;
  if (Math.abs(ms) < MINUTE_MS) return ms > 5000 ? "within a minute" : "just now";
  if (Math.abs(ms) < 59.5 * MINUTE_MS) return relative.format(Math.round(ms / MINUTE_MS), "minute");
  if (Math.abs(ms) < 23.5 * HOUR_MS) return relative.format(Math.round(ms / HOUR_MS), "hour");
  return relative.format(Math.round(ms / DAY_MS), "day");
}

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** Puts agent-2 before agent-10. */
export const byName = new Intl.Collator(undefined, { numeric: true }).compare;
