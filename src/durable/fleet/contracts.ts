import type { Revocation } from "../../protocol/caller.ts";
import type { FeedEvent, LogEvent, SessionSummary } from "../../protocol/events.ts";
import type { SandboxAddress } from "../../protocol/objects.ts";
import type { Backend } from "../../protocol/sandbox-link.ts";
import type { SandboxInfo } from "../../protocol/sandboxes.ts";

// What an Account and its Sandboxes tell each other. Each message may come twice.

export type Actor = Pick<LogEvent, "keyId" | "tokenId" | "subject">;

/** All that a Sandbox needs to come into being. */
export type SandboxSeed = Pick<SandboxInfo, "name" | "metadata" | "createdAt" | "joined"> & {
  address: SandboxAddress;
  by: Actor;
};

/** A revocation on its way to a Sandbox, which dates it by the clock that dates its tokens. */
export type RevocationOrder = Pick<Revocation, "kind" | "value"> & { by: Actor };

export type SandboxNews = {
  sandboxId: string;
  /** Rises with every change to `info` or `backends`. */
  revision: number;
  /** Absent once the sandbox is deleted. */
  info?: SandboxInfo;
  backends: Backend[];
  sessions: SessionSummary[];
  events: FeedEvent[];
};
