import { sha256Hex } from "#sha256";
import { callAccount, callSandbox } from "../../durable/env.ts";
import type { TokenOrder } from "../../durable/sandbox/authority.ts";
import type { Revocation } from "../../protocol/caller.ts";
import {
  CreatedGrant,
  ExchangedGrant,
  GRANT_EXCHANGE_PATH,
  GrantList,
  GrantRequest,
  RevocationAnswer,
  RevocationRequest,
} from "../../protocol/credentials.ts";
import { isoTime } from "../../protocol/fields.ts";
import { MINUTE_MS, SECOND_MS } from "../../protocol/limits.ts";
import { MintedToken, runtimePath, sidecarProxyPath, TokenRequest } from "../../protocol/sandboxes.ts";
import { formatSecret, newId } from "../../protocol/secret-format.ts";
import { signToken, type TokenCaller } from "../../protocol/tokens.ts";
import { presentedSecret } from "../credentials.ts";
import { publicOrigin, type Route, type RouteContext, route } from "../route.ts";

const TOKEN_MINUTES = { min: 1, usual: 5, max: 15 } as const;

function orderOf({ scope, access, sessionId, runtimeSessionId, subject, guard, ttlMinutes }: TokenRequest): TokenOrder {
  const minutes = Math.min(Math.max(ttlMinutes ?? TOKEN_MINUTES.usual, TOKEN_MINUTES.min), TOKEN_MINUTES.max);
  const common = { subject, guard, ttlMs: minutes * MINUTE_MS };
  if (scope === "read-only") return { ...common, access: "read-only" };
  if (scope === "project") return { ...common, access: "project-feed" };
  if (scope === "session") return { ...common, access: "session-feed", sessionId: runtimeSessionId };
  return { ...common, access: access ? `session-${access}` : "session-runtime", sessionId };
}

async function sign(
  context: Pick<RouteContext, "env" | "settings" | "request">,
  issued: TokenCaller,
): Promise<Omit<MintedToken, "scope">> {
  const { id, sandboxId, expiresAtMs } = issued.token;
  const origin = publicOrigin(context);
  return {
    token: await signToken(context.env, issued),
    tokenId: id,
    expiresAt: expiresAtMs / SECOND_MS,
    runtimeUrl: origin + runtimePath(sandboxId),
    sidecarProxyUrl: origin + sidecarProxyPath(sandboxId),
  };
}

function targetOf({ tokenId, subject }: RevocationRequest): Pick<Revocation, "kind" | "value"> {
  if (tokenId !== undefined) return { kind: "token", value: tokenId };
  return subject === undefined ? { kind: "all", value: "" } : { kind: "subject", value: subject };
}

export const tokenRoutes: Route[] = [
  route({
    method: "POST",
    path: "/v1/sandboxes/:sandboxId/scoped-token",
    right: "account",
    summary: "Mint a short-lived token",
    body: TokenRequest,
    answer: MintedToken,
    async handle(context) {
      const { env, caller, address, body } = context;
      const { issued } = await callSandbox(env, address, (sandbox) => sandbox.issue(caller, orderOf(body)));
      return { ...(await sign(context, issued)), scope: body.scope, access: body.access };
    },
  }),
  route({
    method: "POST",
    path: "/v1/sandboxes/:sandboxId/revocations",
    right: "account",
    summary: "Revoke a token, a subject's tokens or all of a sandbox's",
    body: RevocationRequest,
    answer: RevocationAnswer,
    handle: ({ env, caller, address, body }) =>
      callSandbox(env, address, (sandbox) => sandbox.revoke(caller, targetOf(body))),
  }),
  route({
    method: "POST",
    path: "/v1/revocations",
    right: "account",
    summary: "Revoke a token, a subject's tokens or all tokens, in every sandbox",
    body: RevocationRequest,
    answer: RevocationAnswer,
    handle: ({ env, caller, body }) =>
      callAccount(env, caller.accountId, (account) => account.revoke(caller, targetOf(body))),
  }),
  route({
    method: "POST",
    path: "/v1/sandboxes/:sandboxId/grants",
    right: "account",
    summary: "Share one session's terminal for some hours",
    body: GrantRequest,
    answer: CreatedGrant,
    status: 201,
    async handle({ env, caller, address, body: { ttlMinutes, subject, ...body } }) {
      const id = newId("grant");
      const info = {
        id,
        sandboxId: address.sandboxId,
        ...body,
        // Its tokens need one subject between them, or a claim made with one could not be replayed to the next.
        subject: subject ?? id,
        createdAt: isoTime(Date.now()),
        expiresAt: isoTime(Date.now() + ttlMinutes * MINUTE_MS),
      };
      const grant = formatSecret({ kind: "grant", ...address, id });
      await callSandbox(env, address, (sandbox) => sandbox.addGrant(caller, info, sha256Hex(grant)));
      return { ...info, grant };
    },
  }),
  route({
    method: "GET",
    path: "/v1/sandboxes/:sandboxId/grants",
    right: "account",
    summary: "List the share grants that are in force",
    answer: GrantList,
    handle: async ({ env, caller, address }) => ({
      grants: await callSandbox(env, address, (sandbox) => sandbox.grants(caller)),
    }),
  }),
  route({
    method: "DELETE",
    path: "/v1/sandboxes/:sandboxId/grants/:grantId",
    right: "account",
    summary: "Revoke a share grant and its tokens",
    answer: RevocationAnswer,
    handle: ({ env, caller, address, params }) =>
      callSandbox(env, address, (sandbox) => sandbox.revoke(caller, { kind: "grant", value: params.grantId })),
  }),
  route({
    method: "POST",
    path: GRANT_EXCHANGE_PATH,
    right: "open",
    summary: "Exchange a share grant, sent as the bearer, for a short-lived token",
    answer: ExchangedGrant,
    async handle(context) {
      const { id, hash, ...address } = presentedSecret(context, "grant");
      const { caller, grant } = await callSandbox(context.env, address, (sandbox) => sandbox.exchangeGrant(id, hash));
      const access = grant.access === "control" ? "terminal" : "read-only";
      return { ...(await sign(context, caller)), scope: "session-runtime", access, grant } as const;
    },
  }),
];
