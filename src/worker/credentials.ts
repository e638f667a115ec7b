import { sha256Hex } from "#sha256";
import { callAccount, type Env, settingsOf } from "../durable/env.ts";
import { offeredProtocols, offeredToken } from "../protocol/bearer.ts";
import type { Caller } from "../protocol/caller.ts";
import { ROOT_ID } from "../protocol/credentials.ts";
import { BatonError } from "../protocol/errors.ts";
import { KIB, SECOND_MS } from "../protocol/limits.ts";
import { readSecret, type SecretName } from "../protocol/secret-format.ts";
import { tokenExpired, verifyToken } from "../protocol/tokens.ts";
import { RateLimit } from "./rate-limit.ts";
import type { RouteContext } from "./route.ts";

const CREDENTIAL_MAX_CHARS = 16 * KIB;
const CACHE_MAX_CHARS = 4 * KIB * KIB;
/** A key is trusted for this long after its Account vouched for it. From half of that on, it asks again in passing. */
const KEY_TRUSTED_MS = 4 * SECOND_MS;
const REFUSALS_REPORTED_PER_SECOND = 5;

const NOUN = { key: "an API key", join: "a join token", sidecar: "a sidecar token", grant: "a share grant" } as const;

/** What this isolate knows of one credential. */
export type Known = {
  caller?: Caller;
  trustedUntilMs: number;
  recheckAtMs: number;
  requests: RateLimit;
  refusals: RateLimit;
};

const caches = new WeakMap<Env, { known: Map<string, Known>; chars: number }>();

/** Counts a request against its credential's rate. */
function charge(env: Env, credential: string): Known {
  const perSecond = settingsOf(env).BATON_REQUESTS_PER_SECOND;
  let cache = caches.get(env);
  if (!cache || cache.chars > CACHE_MAX_CHARS) {
    cache = { known: new Map(), chars: 0 };
    caches.set(env, cache);
  }
  let known = cache.known.get(credential);
  if (!known) {
    const [requests, refusals] = [new RateLimit(perSecond), new RateLimit(REFUSALS_REPORTED_PER_SECOND)];
    known = { trustedUntilMs: 0, recheckAtMs: Number.POSITIVE_INFINITY, requests, refusals };
    cache.known.set(credential, known);
    // The entry itself weighs about as much as a token.
    cache.chars += credential.length + 400;
  }
  if (known.requests.take(Date.now())) return known;
  throw new BatonError("RATE_LIMIT_EXCEEDED", `This credential is over its limit of ${perSecond} requests a second.`);
}

function headerCredential(request: Request): string {
  const credential = /^Bearer +(\S+)$/i.exec(request.headers.get("authorization") ?? "")?.[1];
  if (credential === undefined) throw new BatonError("UNAUTHORIZED", "Send `Authorization: Bearer <credential>`.");
  return credential;
}

async function verify(env: Env, credential: string, known: Known): Promise<void> {
  const name = readSecret(credential);
  const hash = sha256Hex(credential);
  // Hashes are compared, so that the time taken tells nothing of the key.
  if (hash === sha256Hex(env.BATON_ROOT_KEY)) {
    known.caller = { access: "api-key", accountId: ROOT_ID, keyId: ROOT_ID };
    known.trustedUntilMs = Number.POSITIVE_INFINITY;
  } else if (name?.kind === "key") {
    const askedAtMs = Date.now();
    await callAccount(env, name.accountId, (account) => account.verifyKey(name.id, hash));
    known.caller = { access: "api-key", accountId: name.accountId, keyId: name.id };
    known.trustedUntilMs = askedAtMs + KEY_TRUSTED_MS;
    known.recheckAtMs = askedAtMs + KEY_TRUSTED_MS / 2;
  } else if (name) {
    throw new BatonError("UNAUTHORIZED", `This is ${NOUN[name.kind]}. This route needs an API key or a scoped token.`);
  } else {
    const caller = await verifyToken(env, credential);
    known.caller = caller;
    known.trustedUntilMs = caller.token.expiresAtMs;
  }
}

export type Identity = { caller: Caller; refusals: RateLimit; bySubprotocol: boolean };

/** Finds out who is asking. For a credential seen a moment ago this reaches no object and does no cryptography. */
export async function identify(
  { env, request, execution }: Pick<RouteContext, "env" | "request" | "execution">,
  isSocket: boolean,
): Promise<Identity> {
  const offered = isSocket ? offeredToken(offeredProtocols(request.headers.get("sec-websocket-protocol"))) : undefined;
  const credential = offered ?? headerCredential(request);
  if (credential.length > CREDENTIAL_MAX_CHARS) throw new BatonError("UNAUTHORIZED", "The credential is too long.");
  const known = charge(env, credential);
  const nowMs = Date.now();
  if (nowMs >= known.trustedUntilMs) {
    if (known.caller?.token) throw tokenExpired();
    await verify(env, credential, known);
  } else if (nowMs >= known.recheckAtMs) {
    known.recheckAtMs = Number.POSITIVE_INFINITY;
    const distrust = (): void => {
      known.trustedUntilMs = 0;
    };
    execution.waitUntil(verify(env, credential, known).catch(distrust));
  }
  return { caller: known.caller as Caller, refusals: known.refusals, bySubprotocol: offered !== undefined };
}

/** The secret that an open route was called with. The object that it names checks the hash. */
export function presentedSecret<Kind extends SecretName["kind"]>(
  { env, request }: Pick<RouteContext, "env" | "request">,
  kind: Kind,
): SecretName & { kind: Kind; hash: string } {
  const secret = headerCredential(request);
  const name = readSecret(secret);
  if (name?.kind !== kind) throw new BatonError("UNAUTHORIZED", `This route needs ${NOUN[kind]}.`);
  charge(env, secret);
  return { ...(name as SecretName & { kind: Kind }), hash: sha256Hex(secret) };
}
