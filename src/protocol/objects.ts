import { sha256Hex } from "#sha256";
import type { Caller } from "./caller.ts";
import { type Result, unwrap } from "./result.ts";
import type { SocketProtocol } from "./terminal-frames.ts";

export type SandboxAddress = { accountId: string; sandboxId: string };
export type SessionAddress = SandboxAddress & { sessionId: string };

/** Hashing the whole tuple means that another account's sandbox is simply not found. */
export const objectName = (...ids: string[]): string => sha256Hex(JSON.stringify(ids));

/** The header in which the Worker describes a WebSocket upgrade to an object, as URI-encoded JSON. */
export const UPGRADE_HEADER = "x-baton-upgrade";

export type SessionUpgrade = { address: SessionAddress } & (
  | { kind: "link"; bootId: string }
  | { kind: "viewer"; caller: Caller; protocol: SocketProtocol }
);

export const upgradeHeaders = (upgrade: object): Record<string, string> => ({
  upgrade: "websocket",
  [UPGRADE_HEADER]: encodeURIComponent(JSON.stringify(upgrade)),
});

export const readUpgrade = <Upgrade>(request: Request): Upgrade =>
  JSON.parse(decodeURIComponent(request.headers.get(UPGRADE_HEADER) as string));

/** What a Worker sends on a feed's socket to ask for the next page. */
export const FEED_NEXT = "next";

const CALL_TRIES = 3;
const BACKOFF_FIRST_MS = 50;

/** Makes an idempotent call to an object. `call` must make a fresh stub, since a stub that failed stays broken. */
export async function callObject<Value>(call: () => Promise<Result<Value>>): Promise<Value> {
  for (let tries = 1; ; tries++) {
    try {
      return unwrap(await call());
    } catch (error) {
      const { retryable, overloaded } = error as { retryable?: boolean; overloaded?: boolean };
      if (!retryable || overloaded || tries === CALL_TRIES) throw error;
      // Every caller of an object that was reset fails at the same moment, and must not come back at one.
      await new Promise((resolve) => setTimeout(resolve, BACKOFF_FIRST_MS * 2 ** tries * Math.random()));
    }
  }
}
