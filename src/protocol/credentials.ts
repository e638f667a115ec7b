import * as z from "zod";
import { Identifier, Text, Time } from "./fields.ts";
import { MintedToken } from "./sandboxes.ts";

// Accounts, API keys, join tokens, sidecar tokens, share grants and revocations.

export const ROOT_ID = "root";

export const NameRequest = z.strictObject({ name: Identifier });

export const AccountInfo = z.object({ id: z.string(), name: Text, createdAt: Time });
export type AccountInfo = z.infer<typeof AccountInfo>;
export const CreatedAccount = AccountInfo.extend({ apiKey: z.string() });
export type CreatedAccount = z.infer<typeof CreatedAccount>;
export const AccountList = z.object({ accounts: z.array(AccountInfo) });

/** An API key or a join token. */
export const KeyInfo = z.object({
  id: z.string(),
  name: Text,
  createdAt: Time,
  expiresAt: Time.optional(),
  revokedAt: Time.optional(),
});
export type KeyInfo = z.infer<typeof KeyInfo>;

export const CreatedKey = KeyInfo.extend({ apiKey: z.string() });
export type CreatedKey = z.infer<typeof CreatedKey>;
export const KeyList = z.object({ keys: z.array(KeyInfo) });

export const JoinTokenRequest = NameRequest.extend({ ttlMinutes: z.int().min(1).max(5_256_000).optional() });
export type JoinTokenRequest = z.infer<typeof JoinTokenRequest>;
export const CreatedJoinToken = KeyInfo.extend({ joinToken: z.string() });
export type CreatedJoinToken = z.infer<typeof CreatedJoinToken>;
export const JoinTokenList = z.object({ joinTokens: z.array(KeyInfo) });

/** Without `cut` the linked sidecar is handed the new token. With it the old one ends now, and so do its links. */
export const RotateRequest = z.strictObject({ cut: z.boolean().optional() });
export const RotatedToken = z.object({
  sidecarToken: z.string(),
  /** The old token is refused and, after a cut, its links are closed. */
  complete: z.boolean(),
});
export type RotatedToken = z.infer<typeof RotatedToken>;

export const RevocationRequest = z
  .strictObject({ tokenId: Identifier.optional(), subject: Identifier.optional(), all: z.literal(true).optional() })
  .refine((request) => Object.keys(request).length === 1, { error: "needs exactly one of tokenId, subject and all" });
export type RevocationRequest = z.infer<typeof RevocationRequest>;

/** Those that have not confirmed, of which the first hundred are named, are retried until they do. */
export const RevocationAnswer = z.object({
  complete: z.boolean(),
  pendingSessions: z.array(Identifier).optional(),
  pendingSandboxes: z.array(Identifier).optional(),
});
export type RevocationAnswer = z.infer<typeof RevocationAnswer>;

const GrantAccess = z.enum(["watch", "control"]);

export const GrantRequest = z.strictObject({
  sessionId: Identifier,
  access: GrantAccess,
  ttlMinutes: z
    .int()
    .min(1)
    .max(7 * 24 * 60)
    .default(8 * 60),
  subject: Identifier.optional(),
});
export type GrantRequest = z.input<typeof GrantRequest>;

export const GrantInfo = z.object({
  id: z.string(),
  sandboxId: Identifier,
  sessionId: Identifier,
  access: GrantAccess,
  subject: Identifier,
  createdAt: Time,
  expiresAt: Time,
});
export type GrantInfo = z.infer<typeof GrantInfo>;

export const CreatedGrant = GrantInfo.extend({ grant: z.string() });
export type CreatedGrant = z.infer<typeof CreatedGrant>;
export const GrantList = z.object({ grants: z.array(GrantInfo) });

/** POST with `Authorization: Bearer <grant>`. */
export const GRANT_EXCHANGE_PATH = "/v1/grants/exchange";
export const ExchangedGrant = MintedToken.extend({ grant: GrantInfo });
export type ExchangedGrant = z.infer<typeof ExchangedGrant>;
