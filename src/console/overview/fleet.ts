import { allSandboxes } from "../../client/all-sandboxes.ts";
import { type Approval, type Baton, type FleetSession, hasCode, type SandboxInfo } from "../../client/index.ts";
import { sleep } from "../../client/retry.ts";
import { MINUTE_MS } from "../../protocol/limits.ts";

export type PendingApproval = Approval & { sandboxId: string };
export type FleetState = { sandboxes: SandboxInfo[]; sessions: FleetSession[]; approvals: PendingApproval[] };

const PAGE = 1000;
/** A burst of events costs one read. */
const SETTLE_MS = 150;
/** Past this many changed sandboxes, one read of them all is cheaper. */
const SINGLE_READS_MAX = 4;
/** Longer than any request for approval lives. */
const APPROVAL_LOOK_BACK_MS = 30 * MINUTE_MS;

export const nameOf = ({ name, id }: SandboxInfo): string => name || id;

async function pendingIn(baton: Baton, sandboxIds: Set<string>, signal: AbortSignal): Promise<PendingApproval[]> {
  const lists = [...sandboxIds].map(async (sandboxId) => {
    const approvals = await baton
      .sandbox(sandboxId)
      .approvals.list({ signal })
      .catch((error: unknown) => {
        if (hasCode(error, "NOT_FOUND")) return [];
        throw error;
      });
    return approvals.filter(({ state }) => state === "pending").map((approval) => ({ ...approval, sandboxId }));
  });
  return (await Promise.all(lists)).flat();
}

async function readAll(baton: Baton, signal: AbortSignal): Promise<FleetState & { eventCursor: number }> {
  // First, since its cursor must be older than the other reads for no change to fall between them.
  const { sessions, eventCursor } = await baton.fleet.sessions({ signal });
  const [sandboxes, { events }] = await Promise.all([
    allSandboxes(baton, { signal }),
    baton.fleet.events.page({ type: "approval.requested", last: PAGE, limit: PAGE, signal }),
  ]);
  const recent = events.filter(({ at }) => Date.parse(at) > Date.now() - APPROVAL_LOOK_BACK_MS);
  const approvals = await pendingIn(baton, new Set(recent.map(({ sandboxId }) => sandboxId)), signal);
  return { sandboxes, sessions, approvals, eventCursor };
}

/** Which sandboxes have changed since they were read, by what has to be read again. */
type Changes = { all: boolean; sessions: Set<string>; approvals: Set<string> };

const noChanges = (): Changes => ({ all: false, sessions: new Set(), approvals: new Set() });

async function reread(baton: Baton, old: FleetState, changes: Changes, signal: AbortSignal): Promise<FleetState> {
  if (changes.all || changes.sessions.size > SINGLE_READS_MAX) return readAll(baton, signal);
  const [approvals, ...lists] = await Promise.all([
    pendingIn(baton, changes.approvals, signal),
    ...[...changes.sessions].map((sandboxId) => baton.fleet.sessions({ sandboxId, signal })),
  ]);
  return {
    sandboxes: old.sandboxes,
    sessions: [
      ...old.sessions.filter(({ sandboxId }) => !changes.sessions.has(sandboxId)),
      ...lists.flatMap((list) => list.sessions),
    ],
    approvals: [...old.approvals.filter(({ sandboxId }) => !changes.approvals.has(sandboxId)), ...approvals],
  };
}

/** Shows the account's state, and again after each change. One feed says what to read; nothing is polled. */
export async function watchFleet(
  baton: Baton,
  signal: AbortSignal,
  show: (state: FleetState) => void,
): Promise<undefined> {
  const first = await readAll(baton, signal);
  let state: FleetState = first;
  let changes = noChanges();
  let changed = Promise.withResolvers<void>();
  show(state);

  const listen = async (): Promise<void> => {
    const onGap = (): void => {
      changes.all = true;
      changed.resolve();
    };
    for await (const { type, sandboxId } of baton.fleet.events.follow({ since: first.eventCursor, onGap, signal })) {
      if (/^(sandbox|link)\./.test(type)) changes.all = true;
      else changes[type.startsWith("approval.") ? "approvals" : "sessions"].add(sandboxId);
      changed.resolve();
    }
  };
  const refresh = async (): Promise<void> => {
    for (;;) {
      await changed.promise;
      await sleep(SETTLE_MS, signal);
      const taken = changes;
      [changes, changed] = [noChanges(), Promise.withResolvers()];
      state = await reread(baton, state, taken, signal);
      show(state);
    }
  };
  await Promise.all([listen(), refresh()]);
}
