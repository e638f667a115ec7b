import { sha256Hex } from "#sha256";
import type { KeyKind } from "../../durable/account/keys.ts";
import { callAccount } from "../../durable/env.ts";
import {
  AccountList,
  CreatedAccount,
  CreatedJoinToken,
  CreatedKey,
  JoinTokenList,
  JoinTokenRequest,
  type KeyInfo,
  KeyList,
  NameRequest,
  RevocationAnswer,
  ROOT_ID,
} from "../../protocol/credentials.ts";
import { isoTime } from "../../protocol/fields.ts";
import { MINUTE_MS } from "../../protocol/limits.ts";
import { formatSecret, newId } from "../../protocol/secret-format.ts";
import { type Route, type RouteContext, route } from "../route.ts";

type Context = Pick<RouteContext, "env" | "caller">;

/** The secret is made here, so that the call which stores its hash can be repeated. */
async function addKey(
  { env, caller }: Context,
  accountId: string,
  kind: KeyKind,
  { name, ttlMinutes }: JoinTokenRequest,
): Promise<{ info: KeyInfo; secret: string }> {
  const expiresAt = ttlMinutes === undefined ? undefined : isoTime(Date.now() + ttlMinutes * MINUTE_MS);
  const info = { id: newId(kind), name, createdAt: isoTime(Date.now()), expiresAt };
  const secret = formatSecret({ kind, accountId, id: info.id });
  await callAccount(env, accountId, (account) => account.addKey(caller, { kind, hash: sha256Hex(secret), info }));
  return { info, secret };
}

const listKeys = ({ env, caller }: Context, kind: KeyKind): Promise<KeyInfo[]> =>
  callAccount(env, caller.accountId, (account) => account.keys(caller, kind));

const revokeKey = ({ env, caller }: Context, kind: KeyKind, id: string): Promise<RevocationAnswer> =>
  callAccount(env, caller.accountId, (account) => account.revokeKey(caller, kind, id));

export const accountRoutes: Route[] = [
  route({
    method: "POST",
    path: "/v1/accounts",
    right: "root",
    summary: "Create an account and its first API key",
    body: NameRequest,
    answer: CreatedAccount,
    status: 201,
    async handle(context) {
      const { env, caller, body } = context;
      const info = { id: newId("acct"), name: body.name, createdAt: isoTime(Date.now()) };
      await callAccount(env, ROOT_ID, (root) => root.addAccount(caller, info));
      return { ...info, apiKey: (await addKey(context, info.id, "key", body)).secret };
    },
  }),
  route({
    method: "GET",
    path: "/v1/accounts",
    right: "root",
    summary: "List the accounts",
    answer: AccountList,
    handle: async ({ env, caller }) => ({ accounts: await callAccount(env, ROOT_ID, (root) => root.accounts(caller)) }),
  }),
  route({
    method: "POST",
    path: "/v1/accounts/:accountId/keys",
    right: "root",
    summary: "Create an API key for an account that has lost its own",
    body: NameRequest,
    answer: CreatedKey,
    status: 201,
    async handle(context) {
      const { env, caller, params, body } = context;
      await callAccount(env, ROOT_ID, (root) => root.requireAccount(caller, params.accountId));
      const { info, secret } = await addKey(context, params.accountId, "key", body);
      return { ...info, apiKey: secret };
    },
  }),
  route({
    method: "POST",
    path: "/v1/keys",
    right: "account",
    summary: "Create an API key",
    body: NameRequest,
    answer: CreatedKey,
    status: 201,
    async handle(context) {
      const { info, secret } = await addKey(context, context.caller.accountId, "key", context.body);
      return { ...info, apiKey: secret };
    },
  }),
  route({
    method: "GET",
    path: "/v1/keys",
    right: "account",
    summary: "List the API keys",
    answer: KeyList,
    handle: async (context) => ({ keys: await listKeys(context, "key") }),
  }),
  route({
    method: "DELETE",
    path: "/v1/keys/:keyId",
    right: "account",
    summary: "Revoke an API key, with the tokens, grants and join tokens that it made",
    answer: RevocationAnswer,
    handle: (context) => revokeKey(context, "key", context.params.keyId),
  }),
  route({
    method: "POST",
    path: "/v1/join-tokens",
    right: "account",
    summary: "Create a token with which sidecars enrol themselves",
    body: JoinTokenRequest,
    answer: CreatedJoinToken,
    status: 201,
    async handle(context) {
      const { info, secret } = await addKey(context, context.caller.accountId, "join", context.body);
      return { ...info, joinToken: secret };
    },
  }),
  route({
    method: "GET",
    path: "/v1/join-tokens",
    right: "account",
    summary: "List the join tokens",
    answer: JoinTokenList,
    handle: async (context) => ({ joinTokens: await listKeys(context, "join") }),
  }),
  route({
    method: "DELETE",
    path: "/v1/join-tokens/:joinTokenId",
    right: "account",
    summary: "Revoke a join token. Sandboxes that it enrolled stay",
    answer: RevocationAnswer,
    handle: (context) => revokeKey(context, "join", context.params.joinTokenId),
  }),
];
