import type { Caller } from "../../protocol/caller.ts";
import type { EventQuery } from "../../protocol/events.ts";

export type SidecarCredential = { tokenHash: string; bootId: string };

export type FeedUpgrade = { kind: "feed"; caller: Caller; query: EventQuery; protocol?: string };

/** What the Worker says of a WebSocket upgrade that it hands to a Sandbox. */
export type SandboxUpgrade = ({ kind: "link" } & SidecarCredential) | FeedUpgrade;
