/** The rows of the rights table. `connection` is the token of a sandbox read, which opens all of its runtime. */
export type Access =
  | "api-key"
  | "connection"
  | "session-runtime"
  | "session-terminal"
  | "session-read-only"
  | "read-only"
  | "session-feed"
  | "project-feed";

/** Who is asking, as the Worker verified it. Small enough for a socket's attachment. */
export type Caller = {
  access: Access;
  accountId: string;
  /** The API key itself, or the one that minted the token. */
  keyId: string;
  token?: {
    id: string;
    sandboxId: string;
    sessionId?: string;
    subject?: string;
    /** The share grant that it was exchanged for. */
    grantId?: string;
    guard?: boolean;
    issuedAtMs: number;
    expiresAtMs: number;
  };
};

/** `subject` and `all` end the tokens issued until `atMs`, so a person can be given a new one afterwards. */
export type Revocation = { kind: "token" | "key" | "grant" | "subject" | "all"; value: string; atMs: number };

/** The revocations that would apply to a caller, as keys of a table. */
export function revocationKeys({ keyId, token }: Caller): Pick<Revocation, "kind" | "value">[] {
  const keys: Pick<Revocation, "kind" | "value">[] = [{ kind: "key", value: keyId }];
  if (!token) return keys;
  keys.push({ kind: "token", value: token.id }, { kind: "all", value: "" });
  if (token.subject !== undefined) keys.push({ kind: "subject", value: token.subject });
  if (token.grantId !== undefined) keys.push({ kind: "grant", value: token.grantId });
  return keys;
}

export const mayWrite = ({ access, token }: Caller): boolean =>
  !token?.guard && ["api-key", "connection", "session-runtime", "session-terminal"].includes(access);
