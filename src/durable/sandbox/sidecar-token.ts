import { createHmac } from "node:crypto";
import { sha256Hex } from "#sha256";
import type { SandboxAddress } from "../../protocol/objects.ts";
import { formatSecret, randomHex, SECRET_HEX_DIGITS } from "../../protocol/secret-format.ts";

/**
 * A token is checked by its hash, so it outlives every secret of the gateway. It is made from the root key and a salt,
 * so that it can be shown again to a repeated create, or handed to a sidecar that was away, without being stored.
 */
export type SidecarToken = {
  hash: string;
  salt: string;
  rotated: boolean;
  /** The token before this one, until the sidecar has saved its successor. */
  previousHash?: string;
};

function derive(rootKey: string, address: SandboxAddress, salt: string): string {
  const hex = createHmac("sha256", rootKey).update(`sidecar-token.v1:${salt}`).digest("hex");
  return formatSecret({ kind: "sidecar", ...address }, hex.slice(0, SECRET_HEX_DIGITS));
}

export function newSidecarToken(rootKey: string, address: SandboxAddress): SidecarToken {
  const salt = randomHex(32);
  return { hash: sha256Hex(derive(rootKey, address, salt)), salt, rotated: false };
}

/** The token itself, unless the root key has changed since it was made. */
export function reveal(rootKey: string, address: SandboxAddress, { hash, salt }: SidecarToken): string | undefined {
  const token = derive(rootKey, address, salt);
  return sha256Hex(token) === hash ? token : undefined;
}
