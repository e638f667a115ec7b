import type { CreatedGrant, GrantInfo, GrantRequest, RevocationAnswer } from "../protocol/credentials.ts";
import { RequestError } from "./errors.ts";
import type { CallOptions } from "./http.ts";
import { segment } from "./ids.ts";
import type { Sandbox } from "./sandbox.ts";
import type { Terminal } from "./terminal.ts";

export type ShareOptions = Omit<GrantRequest, "sessionId"> & CallOptions;

export type Share = GrantInfo & {
  /** The secret is in the fragment, which a browser sends to no server. */
  url: string;
  /** Resolves once the link is refused and those who opened it are cut off. */
  revoke(options?: CallOptions): Promise<void>;
};

export async function createShare({ sandbox, id }: Terminal, { signal, ...fields }: ShareOptions): Promise<Share> {
  // A grant whose answer was lost opens nothing, since nobody has its secret.
  const call = { json: { ...fields, sessionId: id }, signal, idempotent: true };
  const { grant, ...info } = await sandbox.http.json<CreatedGrant>("POST", "/grants", call);
  const url = `${sandbox.gateway.url}/#${new URLSearchParams({ grant })}`;
  return { ...info, url, revoke: (options) => revokeShare(sandbox, info.id, options) };
}

export async function revokeShare(sandbox: Sandbox, shareId: string, options?: CallOptions): Promise<void> {
  await sandbox.http.json<RevocationAnswer>("DELETE", `/grants/${segment(shareId)}`, options, ({ complete }) => {
    if (!complete) throw new RequestError("TIMEOUT", "The link is revoked, but its session has not yet confirmed.");
  });
}
