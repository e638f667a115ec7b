export const KIB = 1024;
export const MIB = 1024 * KIB;
export const SECOND_MS = 1000;
export const MINUTE_MS = 60 * SECOND_MS;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;

export const IDENTIFIER_MAX_CHARS = 512;
export const TEXT_MAX_CHARS = 16_384;
export const JSON_BODY_MAX_BYTES = MIB;
export const JSON_MAX_DEPTH = 64;

/** A ref travels in every request, and is stored in one row. */
export const RECEIPT_MAX_BYTES = 512 * KIB;
export const LINK_MESSAGE_MAX_BYTES = MIB;

export const DIMENSION_MAX = 4096;
export const DEFAULT_SIZE = { cols: 80, rows: 24 } as const;
export const TEXT_FRAME_MAX_BYTES = MIB;
export const INPUT_MAX_CHARS = 131_072;
export const OUTPUT_FRAME_MAX_BYTES = 64 * KIB;

/** The most output that may be on its way to the pacer, and the most that an attach resumes instead of repainting. */
export const WINDOW_MAX_BYTES = 1.75 * MIB;
/** A repaint, with the output that follows it in the same catch-up. */
export const CATCH_UP_MAX_BYTES = 4 * MIB;
export const PACER_STALL_MS = 5 * SECOND_MS;
export const ACK_EVERY_BYTES = 8 * KIB;
export const ACK_IDLE_MS = 20;

export const HEARTBEAT_MS = 20 * SECOND_MS;
/** How long a sidecar may take to redial before it counts as offline. */
export const REDIAL_GRACE_MS = 10 * SECOND_MS;
export const SOCKET_OUTLIVES_TOKEN_MS = 12 * HOUR_MS;
export const LEDGER_RETENTION_MS = 7 * DAY_MS;
export const LEDGER_MAX_ENTRIES = 1_000_000;
export const PENDING_MAX_ATTEMPTS = 256;
export const AGENT_WAIT_MAX_MS = 30 * SECOND_MS;
export const INIT_DEADLINE_MS = 15 * SECOND_MS;
export const LEASE_MAX_SECONDS = 7 * 24 * 60 * 60;
