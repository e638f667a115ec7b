import type { SandboxInfo } from "../protocol/sandboxes.ts";
import type { Baton } from "./baton.ts";
import { hasCode } from "./errors.ts";
import type { CallOptions } from "./http.ts";

const PAGE_MAX = 1000;

/** Every page of the account's sandboxes. */
export async function allSandboxes(
  baton: Baton,
  options: { status?: string } & CallOptions = {},
): Promise<SandboxInfo[]> {
  const all: SandboxInfo[] = [];
  for (let limit = PAGE_MAX; ; ) {
    try {
      const { sandboxes, total } = await baton.listSandboxes({ ...options, limit, offset: all.length });
      all.push(...sandboxes);
      if (sandboxes.length === 0 || all.length >= total) return all;
    } catch (error) {
      // A page of sandboxes with long names or metadata is refused, and not cut short.
      if (limit === 1 || !hasCode(error, "VALIDATION_ERROR")) throw error;
      limit >>= 1;
    }
  }
}
