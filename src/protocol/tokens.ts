import { decodeJwt, errors, jwtVerify, SignJWT } from "jose";
import type { Access, Caller } from "./caller.ts";
import { BatonError } from "./errors.ts";
import { SECOND_MS } from "./limits.ts";
import type { Secrets } from "./settings.ts";

export type TokenCaller = Required<Caller>;
type SigningSecrets = Pick<Secrets, "BATON_SIGNING_KEY" | "BATON_PREVIOUS_SIGNING_KEY">;

type Claims = {
  jti: string;
  exp: number;
  /** With a fraction, since a revocation ends the tokens issued until an exact millisecond. */
  iat: number;
  sub?: string;
  access: Access;
  account: string;
  key: string;
  sandbox: string;
  session?: string;
  grant?: string;
  guard?: boolean;
};

const HEADER = { alg: "HS256", typ: "baton1+jwt" } as const;

const importedKeys = new Map<string, CryptoKey>();

async function keyOf(secret: string): Promise<CryptoKey> {
  let key = importedKeys.get(secret);
  if (!key) {
    const bytes = new TextEncoder().encode(secret);
    key = await crypto.subtle.importKey("raw", bytes, { name: "HMAC", hash: "SHA-256" }, false, ["sign", "verify"]);
    importedKeys.set(secret, key);
  }
  return key;
}

const callerOf = (claims: Claims): TokenCaller => ({
  access: claims.access,
  accountId: claims.account,
  keyId: claims.key,
  token: {
    id: claims.jti,
    sandboxId: claims.sandbox,
    sessionId: claims.session,
    subject: claims.sub,
    grantId: claims.grant,
    guard: claims.guard,
    issuedAtMs: Math.round(claims.iat * SECOND_MS),
    expiresAtMs: claims.exp * SECOND_MS,
  },
});

export async function signToken(secrets: SigningSecrets, caller: TokenCaller): Promise<string> {
  const { token } = caller;
  const claims: Claims = {
    jti: token.id,
    exp: Math.floor(token.expiresAtMs / SECOND_MS),
    iat: token.issuedAtMs / SECOND_MS,
    sub: token.subject,
    access: caller.access,
    account: caller.accountId,
    key: caller.keyId,
    sandbox: token.sandboxId,
    session: token.sessionId,
    grant: token.grantId,
    guard: token.guard,
  };
  return new SignJWT(claims).setProtectedHeader(HEADER).sign(await keyOf(secrets.BATON_SIGNING_KEY));
}

export const tokenExpired = (): BatonError => new BatonError("TOKEN_EXPIRED", "This token has expired. Get a new one.");

/** Checks the signature and the expiry. Revocations are checked by the object that the caller reaches. */
export async function verifyToken(secrets: SigningSecrets, token: string): Promise<TokenCaller> {
  for (const secret of [secrets.BATON_SIGNING_KEY, secrets.BATON_PREVIOUS_SIGNING_KEY]) {
    if (secret === undefined) continue;
    try {
      const options = { algorithms: [HEADER.alg], typ: HEADER.typ, requiredClaims: ["exp"] };
      return callerOf((await jwtVerify<Claims>(token, await keyOf(secret), options)).payload);
    } catch (error) {
      if (error instanceof errors.JWTExpired) throw tokenExpired();
    }
  }
  throw new BatonError("UNAUTHORIZED", "This is not an API key or a token of this gateway.");
}

/** What a token says of itself, unchecked: enough to name it in a revocation. */
export function readToken(token: string): TokenCaller | undefined {
  try {
    const claims = decodeJwt<Claims>(token);
    return claims.jti && claims.sandbox ? callerOf(claims) : undefined;
  } catch {
    return undefined;
  }
}
