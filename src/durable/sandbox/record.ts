import { BatonError } from "../../protocol/errors.ts";
import { isoTime } from "../../protocol/fields.ts";
import { REDIAL_GRACE_MS } from "../../protocol/limits.ts";
import type { Backend } from "../../protocol/sandbox-link.ts";
import type { SandboxInfo, SandboxStatus } from "../../protocol/sandboxes.ts";
import type { SandboxSeed } from "../fleet/contracts.ts";
import type { SidecarToken } from "./sidecar-token.ts";

const BOOTS_REMEMBERED = 100;

export type SandboxRecord = Omit<SandboxSeed, "by"> & {
  format: 1;
  revision: number;
  status: SandboxStatus;
  paused: boolean;
  draining: boolean;
  deleted: boolean;
  token: SidecarToken;
  bootId?: string;
  supersededBootIds: string[];
  /** Boots that were refused because another still answered. */
  rivalBootIds: string[];
  /** The one socket that counts as the link. Closed ones can still be listed, and still deliver. */
  linkId?: string;
  offlineSinceMs?: number;
  sidecar?: Pick<SandboxInfo, "sidecarVersion" | "filesystemIncarnationId" | "filesystemIncarnationProvenance">;
  backends: Backend[];
  /** The date of the last revocation. A later token is dated after it, even within the same millisecond. */
  revokedThroughMs: number;
  /** The last of the Account's revocations that was applied. */
  accountVersion: number;
};

export const unlinkedRecord = ({ by: _by, ...seed }: SandboxSeed): Omit<SandboxRecord, "token"> => ({
  ...seed,
  format: 1,
  revision: 1,
  status: "pending",
  paused: false,
  draining: false,
  deleted: false,
  supersededBootIds: [],
  rivalBootIds: [],
  offlineSinceMs: Date.parse(seed.createdAt),
  backends: [],
  revokedThroughMs: 0,
  accountVersion: 0,
});

export const describe = (record: Omit<SandboxRecord, "token">): SandboxInfo => ({
  id: record.address.sandboxId,
  name: record.name,
  metadata: record.metadata,
  createdAt: record.createdAt,
  status: record.status,
  capabilities: [],
  filesystemIncarnationProvenance: "unknown",
  filesystemIncarnationReadiness: record.status === "running" ? "ready" : "transitioning",
  ...record.sidecar,
  offlineSince: record.status === "stopped" ? isoTime(record.offlineSinceMs ?? 0) : undefined,
  joined: record.joined,
  paused: record.paused,
  draining: record.draining,
});

export const remember = (bootIds: readonly string[], bootId: string | undefined): string[] =>
  bootId === undefined ? [...bootIds] : [...new Set([...bootIds, bootId])].slice(-BOOTS_REMEMBERED);

export const anotherSidecar = (): BatonError =>
  new BatonError("CONFLICT", "Another sidecar is linked with this token. Stop it, or give this one its own sandbox.");

/** Refuses a boot that may not link, whether or not the present one answers. */
export function requireEligible(record: SandboxRecord, bootId: string, nowMs: number): void {
  if (record.supersededBootIds.includes(bootId)) {
    throw new BatonError(
      "EXPIRED",
      "This sidecar was replaced or given up, and its sessions are lost. Start it again.",
    );
  }
  // A rival has been dialling all along, so after a cut it would otherwise often beat the sidecar that has the sessions.
  const redialling = nowMs < (record.offlineSinceMs ?? 0) + REDIAL_GRACE_MS;
  if (redialling && record.rivalBootIds.includes(bootId) && bootId !== record.bootId) throw anotherSidecar();
}

export const noSuchSandbox = (): BatonError =>
  new BatonError("NOT_FOUND", "There is no such sandbox in this account. It may have been deleted.");
