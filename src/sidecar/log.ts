import type { Log } from "./contracts.ts";

export const jsonLog: Log = (level, event, fields) => {
  process.stderr.write(`${JSON.stringify({ time: new Date().toISOString(), level, event, ...fields })}\n`);
};

export function messageOf(error: unknown): string {
  // A failed connection to a name with several addresses has a code and no message.
  return error instanceof Error ? error.message || String((error as NodeJS.ErrnoException).code) : String(error);
}
