import type { BatonError } from "../../protocol/error-table.ts";
import type { Size } from "../../protocol/fields.ts";
import type { AgentState, Exit } from "../../protocol/interactive.ts";
import type { Holder, Role } from "../../protocol/terminal-frames.ts";

/** The states that a connection never leaves. */
export type FinalState = "exited" | "revoked" | "failed" | "closed";

/** `displaced` is watching while someone else has the control that this connection had or came with. */
export type ConnectionState = "connecting" | "live" | "observing" | "displaced" | "offline" | FinalState;

export type Presence = {
  generation: number;
  holder?: Holder;
  viewerCount: number;
  viewers: { role: Role; subject?: string }[];
};

/** What a connection knows. A change makes a new object, so it can serve as a UI's state as it is. */
export type ConnectionStatus = {
  state: ConnectionState;
  /** Absent until the first attach. */
  role?: Role;
  kind?: "plain" | "interactive";
  incarnationId?: string;
  /** Whether the first attach found the process already running. */
  restored?: boolean;
  size?: Size;
  presence?: Presence;
  agent?: AgentState;
  exit?: Partial<Exit>;
  /** Why it is not attached now. */
  error?: BatonError;
};

export type Facts = Omit<ConnectionStatus, "state"> & {
  attached: boolean;
  sidecarOnline: boolean;
  expectsControl: boolean;
  final?: FinalState;
};

function stateOf(facts: Facts): ConnectionState {
  if (facts.final) return facts.final;
  if (!facts.sidecarOnline) return "offline";
  if (!facts.attached) return "connecting";
  if (facts.role === "writer") return "live";
  return facts.expectsControl && facts.presence?.holder ? "displaced" : "observing";
}

export function statusOf(facts: Facts): ConnectionStatus {
  const { attached, sidecarOnline, expectsControl, final, ...known } = facts;
  return { state: stateOf(facts), ...known };
}

/** What a refusal to attach means. */
export function finalStateOf({ code }: BatonError): FinalState {
  if (code === "TOKEN_REVOKED") return "revoked";
  // A stale claim only makes an observer, so what is stale here is the process: another has taken its place.
  return code === "EXPIRED" || code === "STALE_STATE" ? "exited" : "failed";
}

export const isFinal = (state: ConnectionState): state is FinalState =>
  ["exited", "revoked", "failed", "closed"].includes(state);
