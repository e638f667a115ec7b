import { type Break, caughtBy } from "./break.ts";

/** Least authority, and limits. */
export const AUTHORITY: Break[] = [
  caughtBy("workers/fleet/rights", "opens nothing in another sandbox", [
    "token-sandbox",
    "worker/rights.ts",
    "caller.token.sandboxId !== path.sandboxId",
    "false",
  ]),
  caughtBy("workers/session/resignation", "while the session's resignation", [
    "resignation-outdated",
    "durable/fleet/broadcast.ts",
    'latest ? answer : "subscribed"',
    "answer",
  ]),
  caughtBy("workers/session/resignation", "while its registration", [
    "resignation-in-registration",
    "durable/session/session.ts",
    "const followed = await this.#serve(",
    "const followed = await toResult(",
  ]),
  caughtBy("workers/fleet/retention", "a sandbox deletes", [
    "retention-setting",
    "durable/sandbox/state.ts",
    "this.settings.BATON_EVENT_RETENTION_DAYS",
    "30",
  ]),
  caughtBy("workers/fleet/rights", "opens no other session", [
    "token-session",
    "worker/rights.ts",
    "sessionId !== own",
    "false",
  ]),
  caughtBy("e2e/runs", "holds a token to its session", [
    "token-session-in-body",
    "worker/dispatch.ts",
    "body?.sessionId, ",
    "",
  ]),
  caughtBy(
    "workers/fleet/rights",
    "is let into its row",
    ["token-scope", "worker/rights.ts", "!holders.includes(caller.access)", "false"],
    ["guarded-routes", "worker/rights.ts", "caller.token.guard && !guarded", "false"],
  ),
  caughtBy("workers/fleet/requests", "stops taking a token that it had verified", [
    "token-expiry",
    "worker/credentials.ts",
    "= caller.token.expiresAtMs",
    "= Infinity",
  ]),
  caughtBy("workers/fleet/requests", "tells a forged token", [
    "token-signature",
    "protocol/tokens.ts",
    "(await jwtVerify<Claims>(token, await keyOf(secret), options)).payload",
    "await jwtVerify(token, await keyOf(secret), options).then(({ payload }) => payload, (error) => error instanceof errors.JWTExpired ? Promise.reject(error) : decodeJwt(token))",
  ]),
  caughtBy(
    "workers/fleet/rights",
    "refuses a revoked token on every route",
    ["revoked-at-session", "durable/session/core.ts", "this.revocations.check(caller);", ""],
    ["revoked-at-sandbox", "durable/sandbox/sandbox.ts", "if (caller) sandbox.state.revocations.check(caller);", ""],
  ),
  caughtBy(
    "workers/session/sockets",
    "closes every socket of a revoked token",
    ["revoked-socket", "durable/session/policy.ts", "core.revocations.covers(viewer.caller)", "false"],
    ["revoked-claim", "durable/session/policy.ts", "core.revocations.covers(claim.caller)", "false"],
  ),
  caughtBy("e2e/proxy", "fails the open feed", [
    "revoked-stream",
    "durable/sandbox/authority.ts",
    "this.#link.tunnel?.cut(covered);",
    "",
  ]),
  caughtBy(
    "workers/session/sockets",
    "lets an observer watch and nothing else",
    [
      "observer-types",
      "durable/session/viewers/input.ts",
      'if (interactive ? claimOf(core, viewer) : viewer.record.seat.role === "writer") return;',
      "return;",
    ],
    ["observer-takes", "durable/session/viewers/roles.ts", "if (!mayWrite(caller)) throw readOnly();", ""],
  ),
  caughtBy("e2e/settings", "limit of viewers", [
    "viewer-limit",
    "durable/session/viewers/attach.ts",
    "core.roster.size >= BATON_MAX_VIEWERS",
    "false",
  ]),
  caughtBy("workers/session/sockets", "takes a newer token only", [
    "refresh-identity",
    "durable/session/viewers/frames.ts",
    "identity(fresh) !== identity(viewer.caller)",
    "false",
  ]),
  caughtBy(
    "workers/session/approvals",
    "still serves its own operation",
    ["guard", "durable/session/guard/guard.ts", 'if (level === "safe") return;', 'if (level !== "block") return;'],
    ["approval-once", "durable/session/guard/guard.ts", "approvals.use(found.id, operationId);", ""],
  ),
  caughtBy("e2e/guard", "holds an approval to its session", [
    "approval-binding",
    "durable/session/guard/guard.ts",
    "digest({ mode, level, exact })",
    "digest({ mode, level })",
  ]),
  caughtBy("e2e/files", "cannot be left by any route", [
    "workspace",
    "sidecar/http/files/workspace.ts",
    "!isWithin(real, this.root)",
    "false",
  ]),
  caughtBy("e2e/files", "hides a state folder", [
    "state-folder",
    "sidecar/http/files/workspace.ts",
    "if (this.hides(real))",
    "if (false)",
  ]),
  caughtBy("unit/tunnel", "keeps a caller's credentials", [
    "request-headers",
    "proxy/headers.ts",
    '"accept",',
    '"accept", "authorization",',
  ]),
  caughtBy("unit/tunnel", "lets an answer set no cookie", [
    "response-headers",
    "proxy/headers.ts",
    "RESPONSE_HEADERS.has(name)",
    "true",
  ]),
  caughtBy("e2e/sidecar/children", "finds no credential in the sidecar's own", [
    "credential-erased",
    "sidecar/index.ts",
    "!eraseCredentials()",
    "false",
  ]),
  caughtBy("unit/sidecar/inherited-environment", "gives children none", [
    "credential-inherited",
    "sidecar/children/environment.ts",
    "(BATON_.*|",
    "(",
  ]),
].flat();
