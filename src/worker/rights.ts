import type { Access, Caller } from "../protocol/caller.ts";
import { ROOT_ID } from "../protocol/credentials.ts";
import { BatonError } from "../protocol/errors.ts";

type Rule = {
  holders: readonly Access[];
  /** A session's token has this right for that session only, so the request must name a session. */
  perSession?: true;
  /** A guarded token keeps this right. Where it writes, the route must put the input to the guard. */
  guarded?: true;
};

const OWNERS = ["api-key", "connection"] as const;
const DRIVERS = [...OWNERS, "session-runtime"] as const;
const TYPISTS = [...DRIVERS, "session-terminal"] as const;
const WATCHERS = [...TYPISTS, "session-read-only"] as const;

/** Who may call what. `{R}` is the runtime base, and `{I}` a session's `interactive` routes. */
const RULES = {
  /** /v1/accounts. Only the root key passes. */
  root: { holders: ["api-key"] },
  /** Sandboxes, keys, tokens, grants, revocations, approvals, /v1/backends, /v1/sessions and /v1/events. */
  account: { holders: ["api-key"] },
  /** A sandbox's events. A `session` token sees only its own session's. */
  feed: { holders: ["api-key", "read-only", "project-feed", "session-feed"], guarded: true },

  /** {R}/capabilities and /health. */
  health: { holders: [...WATCHERS, "read-only"], guarded: true },
  /** GET {R}/terminals. A session's token sees only its own session. */
  "terminals.list": { holders: [...WATCHERS, "read-only"], guarded: true },
  /** GET {I} and the agent's state; GET {R}/terminals/:id with its /stream, /output, /screen and /recording. */
  "session.read": { holders: [...WATCHERS, "read-only"], perSession: true, guarded: true },
  /** The terminal socket. The Session lets only a caller who `mayWrite` do more than watch. */
  "session.attach": { holders: WATCHERS, perSession: true, guarded: true },
  /** POST {I}/control, with its /release and /validate. */
  "session.claim": { holders: TYPISTS, perSession: true, guarded: true },
  /** POST {I}/prompt. */
  "session.prompt": { holders: DRIVERS, perSession: true, guarded: true },
  /** DELETE {I}, and clearing a draft. */
  "session.stop": { holders: DRIVERS, perSession: true },
  /** POST {I}, DELETE {I}/lifecycle and DELETE {R}/agents/sessions/:id. */
  "session.manage": { holders: OWNERS },
  /** POST {R}/terminals; PATCH and DELETE of one; POST to its /input. */
  "terminal.write": { holders: TYPISTS, perSession: true },
  /** POST {R}/terminals/:id/send. */
  "terminal.send": { holders: TYPISTS, perSession: true, guarded: true },

  /** GET {R}/agents/sessions. A session's token sees only its own session. */
  "runs.list": { holders: [...DRIVERS, "session-read-only", "read-only"], guarded: true },
  /** A headless session, and its runs, events, messages and interactions. */
  "runs.read": { holders: [...DRIVERS, "session-read-only", "read-only"], perSession: true, guarded: true },
  /** Creating a headless session, and running, cancelling and answering in it. */
  "runs.write": { holders: DRIVERS, perSession: true },
  /** POST {R}/agents/profiles. */
  "profiles.write": { holders: DRIVERS },

  /** {R}/files/read, /files/tree, GET /files/raw, GET of /process and below, /metrics/json. */
  "machine.read": { holders: [...DRIVERS, "read-only"], guarded: true },
  /** The other /files routes, and /process/spawn. */
  "machine.write": { holders: DRIVERS },
  /** DELETE {R}/process/:pid. */
  "machine.stop": { holders: DRIVERS },
  /** POST {R}/terminals/commands. */
  "machine.command": { holders: DRIVERS, guarded: true },
  /** Any other path under {R}. */
  "machine.other": { holders: ["api-key"] },
} as const satisfies Record<string, Rule>;

export type Right = keyof typeof RULES;

export const ruleOf = (right: Right): Rule => RULES[right];

const forbidden = (message: string): BatonError => new BatonError("FORBIDDEN", message);

export function requireRight(caller: Caller, right: Right, path: { sandboxId?: string; sessionId?: string }): void {
  const { holders, guarded } = ruleOf(right);
  if (right === "root" && (caller.token || caller.keyId !== ROOT_ID)) throw forbidden("This route needs the root key.");
  if (!holders.includes(caller.access)) {
    throw forbidden(`A ${caller.access} token cannot use this route. It is open to: ${holders.join(", ")}.`);
  }
  if (!caller.token) return;
  if (caller.token.sandboxId !== path.sandboxId) throw forbidden("This token is for another sandbox.");
  if (path.sessionId !== undefined) requireSession(caller, [path.sessionId]);
  if (caller.token.guard && !guarded) {
    throw forbidden("A guarded token can write only through send, prompt and commands.");
  }
}

/** Refuses a session's token unless the request names its session, and no other. */
export function requireSession(caller: Caller, named: readonly unknown[]): void {
  const own = caller.token?.sessionId;
  if (own === undefined) return;
  const sessionIds = named.filter((sessionId) => sessionId !== undefined);
  if (sessionIds.length === 0) throw forbidden("This token is for one session. Name it in the request.");
  if (sessionIds.some((sessionId) => sessionId !== own)) throw forbidden("This token is for another session.");
}

/** Proxies and logs do not mask the subprotocol header, so it may not carry what opens a whole account or sandbox. */
export function requireFitForSubprotocol({ access }: Caller): void {
  if (access === "api-key" || access === "connection") {
    throw forbidden("A subprotocol may carry only a scoped token. Send this credential in Authorization.");
  }
}
