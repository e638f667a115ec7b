import { REDIAL_GRACE_MS, SECOND_MS } from "../../protocol/limits.ts";

/** Wide enough that a whole fleet, cut off at one instant, comes back a tenth in each 100 ms. */
export const SANDBOX_REDIAL_MS = SECOND_MS;
/** Someone may be typing. After a gateway's restart these wait for the sandbox link anyway. */
export const SESSION_REDIAL_MS = 250;
/** A gateway that is back is found again well before it calls its sidecars offline. */
const REDIAL_MAX_MS = 0.4 * REDIAL_GRACE_MS;

/** The wait after this many dials in a row that failed or did not last. `random` is in [0, 1). */
export const redialDelayMs = (firstMs: number, failures: number, random: number): number =>
  Math.min(REDIAL_MAX_MS, firstMs * 2 ** failures) * (0.1 + 0.9 * random);
