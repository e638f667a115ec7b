import { join } from "node:path";
import { Baton, hasCode } from "../../client/index.ts";
import type { CreatedSandbox } from "../../protocol/sandboxes.ts";
import { startSidecar } from "../../sidecar/index.ts";
import { jsonLog } from "../../sidecar/log.ts";
import type { Sidecar } from "../../sidecar/options.ts";

export type LocalSidecarOptions = {
  url: string;
  apiKey: string;
  stateDir: string;
  workspace: string;
  record: boolean | undefined;
  signal: AbortSignal;
};

/** Links this machine to the gateway, as the same sandbox each time. */
export async function startLocalSidecar({ url, apiKey, stateDir, ...options }: LocalSidecarOptions): Promise<Sidecar> {
  const baton = new Baton({ url, apiKey });
  const sandbox = await ownSandbox(baton);
  return startSidecar({
    ...options,
    gateway: url,
    token: sandbox.sidecarToken ?? (await replaceToken(baton, sandbox.id)),
    stateDir: join(stateDir, "sandboxes", sandbox.id),
    hiddenDirs: [stateDir],
    // For a person at a terminal, routine lines would only push the link off the screen.
    log: (level, ...entry) => {
      if (level !== "info" || !process.stderr.isTTY) jsonLog(level, ...entry);
    },
  });
}

/** An idempotency key names one sandbox for ever, so a deleted sandbox's successor takes the next key. */
async function ownSandbox(baton: Baton): Promise<CreatedSandbox> {
  for (let number = 1; ; number++) {
    try {
      const json = { name: "local", idempotencyKey: `baton-up-${number}` };
      return await baton.http.json<CreatedSandbox>("POST", "/v1/sandboxes", { json });
    } catch (error) {
      if (!hasCode(error, "NOT_FOUND")) throw error;
    }
  }
}

/** The gateway no longer repeats a sandbox's first token once it has been rotated. */
async function replaceToken(baton: Baton, sandboxId: string): Promise<string> {
  const path = `/v1/sandboxes/${sandboxId}/sidecar-token`;
  return (await baton.http.json<{ sidecarToken: string }>("POST", path, { json: { cut: true } })).sidecarToken;
}
