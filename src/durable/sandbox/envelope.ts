import type { Caller } from "../../protocol/caller.ts";
import type { EventQuery } from "../../protocol/events.ts";

export type SidecarCredential = { tokenHash: string; bootId: string };

export type FeedUpgrade = { kind: "feed"; caller: Caller; query: EventQuery; protocol?: string };

/** What the Worker says, in `UPGRADE_HEADER`, of a request that it hands to a Sandbox's `fetch`. */
export type SandboxEnvelope =
  | ({ kind: "link" } & SidecarCredential)
  | FeedUpgrade
  | { kind: "proxy"; caller: Caller; pausable: boolean; wait: boolean };
