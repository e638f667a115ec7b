import { join } from "node:path";
import { BatonError, type Control, hasCode, holderName as nameOf, type Sandbox } from "../client/index.ts";
import { Session } from "../client/session.ts";
import { digest } from "../protocol/digest.ts";
import { holderName } from "./attach/attach.ts";
import { readState, writeState } from "./state-file.ts";

// Each command is a new process, so a claim is kept on disk from one to the next.

const pathOf = (stateDir: string, { gateway, id }: Sandbox, sessionId: string): string =>
  join(stateDir, "claims", `${digest([gateway.url, id, sessionId]).slice(-32)}.json`);

type Saved = { incarnationId: string; control: Control };

export const saveClaim = (stateDir: string, { sandbox, id, ref, control }: Session): Promise<void> =>
  writeState(pathOf(stateDir, sandbox, id), { incarnationId: ref.incarnationId, control });

export async function savedControl(
  stateDir: string,
  sandbox: Sandbox,
  { sessionId, incarnationId }: { sessionId: string; incarnationId: string },
): Promise<Control | undefined> {
  const saved = await readState<Saved>(pathOf(stateDir, sandbox, sessionId));
  return saved?.incarnationId === incarnationId ? saved.control : undefined;
}

/**
 * Does the work under this machine's claim. If that is stale it claims again, but from someone else only with `take`.
 * The old claim goes first, since a repeated operation is replayed only under the claim that it first had.
 */
export async function underClaim<Value>(
  sandbox: Sandbox,
  sessionId: string,
  { state, take }: { state: string; take?: boolean },
  work: (session: Session) => Promise<Value>,
): Promise<Value> {
  const { ref } = await sandbox.session(sessionId);
  const control = await savedControl(state, sandbox, { sessionId, incarnationId: ref.incarnationId });
  const session = new Session(sandbox, { ref, control });
  try {
    return await work(session);
  } catch (error) {
    if (!hasCode(error, "STALE_STATE")) throw error;
  }
  const { holder, generation } = await session.terminal.info();
  if (holder && !take) {
    throw new BatonError("STALE_STATE", `${nameOf(holder)} has control of ${sessionId}. Add --take to take it.`);
  }
  await session.claim(holderName(), { expectedGeneration: take ? undefined : generation });
  await saveClaim(state, session);
  return work(session);
}
