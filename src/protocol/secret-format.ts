/**
 * The secrets that are stored hashed. Each names the object that holds its hash, so that it is checked with no global
 * index, and begins with its kind, so that people and secret scanners can tell them apart.
 */
export type SecretName =
  | { kind: "key" | "join"; accountId: string; id: string }
  | { kind: "sidecar"; accountId: string; sandboxId: string }
  | { kind: "grant"; accountId: string; sandboxId: string; id: string };

const FORMAT =
  /^baton_(key|join|sidecar|grant)_([a-z0-9-]{1,40})_([a-z0-9-]{1,40})(?:_([a-z0-9-]{1,40}))?_[0-9a-f]{40}$/;

export const SECRET_HEX_DIGITS = 40;

export function randomHex(digits: number): string {
  const bytes = crypto.getRandomValues(new Uint8Array(digits / 2));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

export const newId = (prefix: string): string => `${prefix}-${randomHex(16)}`;

export function formatSecret(name: SecretName, hex: string = randomHex(SECRET_HEX_DIGITS)): string {
  const ids = [...("sandboxId" in name ? [name.sandboxId] : []), ...("id" in name ? [name.id] : [])];
  return ["baton", name.kind, name.accountId, ...ids, hex].join("_");
}

export function readSecret(secret: string): SecretName | undefined {
  const [, kind, accountId, first, second] = FORMAT.exec(secret) ?? [];
  if (accountId === undefined || first === undefined) return undefined;
  if (kind === "key" || kind === "join") return { kind, accountId, id: first };
  if (kind === "sidecar") return { kind, accountId, sandboxId: first };
  return second === undefined ? undefined : { kind: "grant", accountId, sandboxId: first, id: second };
}
