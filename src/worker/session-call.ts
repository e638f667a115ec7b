import { callSession, type Env, sessionStub } from "../durable/env.ts";
import type { SessionCalls } from "../durable/session/calls.ts";
import type { Caller } from "../protocol/caller.ts";
import { failAfterEffect } from "../protocol/cut-off.ts";
import type { SandboxAddress } from "../protocol/objects.ts";
import { unwrap } from "../protocol/result.ts";

export type SessionContext = { env: Env; caller: Caller; address: SandboxAddress; params: { sessionId: string } };

type Ask = <Name extends keyof SessionCalls>(
  context: SessionContext,
  name: Name,
  argument: SessionCalls[Name]["argument"],
) => Promise<SessionCalls[Name]["answer"]>;

/** Calls the Session that the path names, again if the runtime drops the call. */
export const askSession: Ask = ({ env, caller, address, params }, name, argument) => {
  const target = { ...address, sessionId: params.sessionId };
  let tries = 0;
  return callSession(env, target, (session) => {
    tries++;
    return session.call(target, caller, name, argument);
  }).catch((error: unknown) => (tries > 1 ? failAfterEffect(error) : Promise.reject(error))) as never;
};

/** For a call that is on no ledger, and would happen twice if it were made twice. */
export const askSessionOnce: Ask = async ({ env, caller, address, params }, name, argument) => {
  const target = { ...address, sessionId: params.sessionId };
  return unwrap(await sessionStub(env, target).call(target, caller, name, argument)) as never;
};
