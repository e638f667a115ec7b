import { BatonError } from "../protocol/errors.ts";
import { callObject, objectName, type SandboxAddress, type SessionAddress } from "../protocol/objects.ts";
import { parse } from "../protocol/parse.ts";
import type { Result } from "../protocol/result.ts";
import { locationHintOf } from "../protocol/sandboxes.ts";
import { Secrets, Settings } from "../protocol/settings.ts";
import type { Account } from "./account/account.ts";
import type { Sandbox } from "./sandbox/sandbox.ts";
import type { Session } from "./session/session.ts";

export type Env = Secrets & { [Name in keyof Settings]?: string } & {
  ACCOUNT: DurableObjectNamespace;
  SANDBOX: DurableObjectNamespace;
  SESSION: DurableObjectNamespace;
};

const parsedSettings = new WeakMap<Env, Settings>();

/** The settings, parsed once. While one of them or a secret is unfit, this throws and names it. */
export function settingsOf(env: Env): Settings {
  let settings = parsedSettings.get(env);
  if (!settings) {
    try {
      parse(Secrets, env, "secrets");
      settings = parse(Settings, env, "settings");
    } catch (error) {
      throw new BatonError("NOT_READY", `The gateway is misconfigured. ${(error as BatonError).message}`);
    }
    parsedSettings.set(env, settings);
  }
  return settings;
}

/** An object's methods as its callers see them. The runtime's own mapping cannot follow recursive JSON types. */
export type Stub<Target> = {
  [Name in Exclude<keyof Target, "fetch">]: Target[Name] extends (...args: infer Args) => infer Value
    ? (...args: Args) => Promise<Awaited<Value>>
    : never;
} & Pick<Fetcher, "fetch">;

function stub<Target>(namespace: DurableObjectNamespace, name: string, sandboxId?: string): Stub<Target> {
  const locationHint = sandboxId === undefined ? undefined : locationHintOf(sandboxId);
  return namespace.getByName(name, locationHint && { locationHint }) as unknown as Stub<Target>;
}

export const accountStub = (env: Env, accountId: string): Stub<Account> => stub(env.ACCOUNT, objectName(accountId));

export const sandboxStub = (env: Env, { accountId, sandboxId }: SandboxAddress): Stub<Sandbox> =>
  stub(env.SANDBOX, objectName(accountId, sandboxId), sandboxId);

export const sessionStub = (env: Env, { accountId, sandboxId, sessionId }: SessionAddress): Stub<Session> =>
  stub(env.SESSION, objectName(accountId, sandboxId, sessionId), sandboxId);

type Call<Target, Value> = (target: Stub<Target>) => Promise<Result<Value>>;

// These make an idempotent call, on a fresh stub for each try, and throw its failure as a `BatonError`.

export const callAccount = <Value>(env: Env, accountId: string, call: Call<Account, Value>): Promise<Value> =>
  callObject(() => call(accountStub(env, accountId)));

export const callSandbox = <Value>(env: Env, address: SandboxAddress, call: Call<Sandbox, Value>): Promise<Value> =>
  callObject(() => call(sandboxStub(env, address)));

export const callSession = <Value>(env: Env, address: SessionAddress, call: Call<Session, Value>): Promise<Value> =>
  callObject(() => call(sessionStub(env, address)));
