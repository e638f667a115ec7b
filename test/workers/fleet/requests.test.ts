import { env } from "cloudflare:workers";
import * as fc from "fast-check";
import { describe, expect, it } from "vitest";
import { bearerProtocol, offeredToken } from "../../../src/protocol/bearer.ts";
import { Identifier } from "../../../src/protocol/fields.ts";
import { MIB } from "../../../src/protocol/limits.ts";
import type { ConnectedSandbox } from "../../../src/protocol/sandboxes.ts";
import { signToken, verifyToken } from "../../../src/protocol/tokens.ts";
import { joinPath, splitPath } from "../../../src/worker/paths.ts";
import { RateLimit } from "../../../src/worker/rate-limit.ts";
import { call, messageOf, newAccount, newSandbox, ok, outcome } from "./support.ts";

const OTHER_SECRET = "another-secret-Jx8Qw3Lr5Tz1Vb7Nm2Kd9Hs4";

describe("configuration", () => {
  it.each([
    ["BATON_ROOT_KEY", undefined],
    ["BATON_SIGNING_KEY", "short"],
    ["BATON_SIGNING_KEY", "a".repeat(64)],
    ["BATON_SIGNING_KEY", env.BATON_ROOT_KEY],
    ["BATON_ROOT_KEY", `${OTHER_SECRET}\n`],
    ["BATON_MAX_VIEWERS", "0"],
    ["BATON_KILL_GRACE_MS", ""],
    ["BATON_CORS_ORIGINS", "example.com"],
  ])("serves nothing while %s is %j, and names it", async (name, value) => {
    const init = { token: env.BATON_ROOT_KEY, env: { ...env, [name]: value } };
    expect(await outcome(call("GET", "/", init))).toBe("503 NOT_READY");
    const message = await messageOf(call("GET", "/v1/sandboxes", init));
    expect(message).toContain(name);
    expect(message).not.toContain(env.BATON_ROOT_KEY);
  });

  it("builds its URLs on the public URL", async () => {
    const sandbox = await newSandbox();
    const init = { env: { ...env, BATON_PUBLIC_URL: "https://edge.example/" } };
    const { connection } = await ok<ConnectedSandbox>(sandbox.call("GET", "", init));
    expect(connection.runtimeUrl).toBe(`https://edge.example/v1/sandboxes/${sandbox.id}/runtime`);
  });
});

describe("paths", () => {
  it("gives back any identifiers that were encoded into it", async () => {
    const id = fc.string({ unit: "binary", minLength: 1 }).filter((text) => Identifier.safeParse(text).success);
    const awkward = fc.constantFrom("a/b", "%", "%2F", "%252e", "a b", "../x", "?#", "\\", "...");
    await fc.assert(
      fc.property(fc.array(fc.oneof(id, awkward), { minLength: 1 }), (ids) => {
        expect(splitPath(new URL(joinPath(ids), "https://gateway.test").pathname)).toEqual(ids);
      }),
    );
  });

  it.each(["a/b", "50%", "%2F", "two words", "../up", "日本語"])("finds the session %j", async (sessionId) => {
    const sandbox = await newSandbox();
    await sandbox.report(sessionId, {});
    const { token } = await sandbox.mint({ sessionId });
    const answer = sandbox.call("GET", `/runtime/terminals/${encodeURIComponent(sessionId)}`, { token });
    expect(await messageOf(answer)).toBe("This session has no terminal.");
  });

  it.each([
    ["/runtime/terminals/mine/../theirs", "403 FORBIDDEN"],
    ["/runtime/terminals/mine/%2e%2e/theirs", "403 FORBIDDEN"],
    ["/runtime/terminals/mine%2F..%2Ftheirs", "403 FORBIDDEN"],
    ["/runtime/terminals%2Ftheirs", "403 FORBIDDEN"],
    ["/runtime/%74erminals/theirs", "403 FORBIDDEN"],
    ["/runtime/../events", "403 FORBIDDEN"],
    ["/runtime//terminals/theirs", "400 VALIDATION_ERROR"],
    ["/runtime/terminals/%E0%A4", "400 VALIDATION_ERROR"],
    ["/runtime/terminals/100%", "400 VALIDATION_ERROR"],
    ["/runtime/terminals/%20mine", "400 VALIDATION_ERROR"],
    [`/runtime/terminals/${"x".repeat(513)}`, "400 VALIDATION_ERROR"],
  ])("refuses a session's token %s", async (path, expected) => {
    const sandbox = await newSandbox();
    const { token } = await sandbox.mint({ sessionId: "mine" });
    expect(await outcome(sandbox.call("GET", path, { token }))).toBe(expected);
  });

  it("does not take an id of .. for the sandbox itself", async () => {
    const sandbox = await newSandbox();
    expect(await outcome(sandbox.call("DELETE", "/grants/.."))).toBe("400 VALIDATION_ERROR");
    expect(await outcome(sandbox.call("GET", ""))).toBe("200");
  });

  it("answers 501 under /agents and /terminals, and 404 outside the runtime", async () => {
    const sandbox = await newSandbox();
    for (const path of ["/agents", "/agents/new/thing", "/terminals/x/new", "/%61gents/x"]) {
      expect(await outcome(sandbox.call("POST", `/runtime${path}`)), path).toBe("501 UNSUPPORTED");
    }
    expect(await outcome(sandbox.call("GET", "/snapshots"))).toBe("404 NOT_FOUND");
  });
});

describe("bodies", () => {
  it.each<[string, () => BodyInit, string, string]>([
    ["malformed JSON", () => "{", "400 VALIDATION_ERROR", "not valid JSON"],
    ["another type", () => "null", "400 VALIDATION_ERROR", "body"],
    ["a wrong field", () => '{"name":7}', "400 VALIDATION_ERROR", "name"],
    ["bytes that are not UTF-8", () => new Uint8Array([0x22, 0xff, 0x22]), "400 VALIDATION_ERROR", "UTF-8"],
    ["deep nesting", () => "[".repeat(50_000) + "]".repeat(50_000), "400 VALIDATION_ERROR", "body"],
    ["confinement", () => '{"egressPolicy":{}}', "400 VALIDATION_ERROR", "egressPolicy"],
    ["too many bytes", () => " ".repeat(MIB + 1), "413 PAYLOAD_TOO_LARGE", "limit"],
    [
      "an endless stream",
      () => new ReadableStream({ pull: (controller) => controller.enqueue(new Uint8Array(65_536)) }),
      "413 PAYLOAD_TOO_LARGE",
      "limit",
    ],
  ])("refuses %s, and makes nothing", async (_, body, expected, cause) => {
    const { apiKey: token } = await newAccount();
    expect(await outcome(call("POST", "/v1/sandboxes", { token, body: body(), env }))).toBe(expected);
    expect(await messageOf(call("POST", "/v1/sandboxes", { token, body: body(), env }))).toContain(cause);
    expect(await ok(call("GET", "/v1/sandboxes", { token }))).toEqual({ sandboxes: [], total: 0 });
  });

  it.each(["", '\ufeff{\r\n"image": "ignored"\r\n}'])("takes the body %j", async (body) => {
    const { apiKey: token } = await newAccount();
    expect(await outcome(call("POST", "/v1/sandboxes", { token, body }))).toBe("201");
  });
});

describe("credentials", () => {
  it("takes a subprotocol only in its one spelling", async () => {
    await fc.assert(
      fc.property(fc.string({ minLength: 1 }), (token) => {
        expect(offeredToken(["baton.v1", bearerProtocol(token)])).toBe(token);
      }),
    );
    for (const offer of ["bearer.", "bearer.YQ==", "bearer.YR", "bearer._w", "bearer.a+b/", "bearer.Y"]) {
      expect(() => offeredToken([offer]), offer).toThrow(/base64url/);
    }
  });

  it("tells a forged token from an expired one", async () => {
    const sandbox = await newSandbox();
    const { token } = await sandbox.mint({ scope: "read-only" });
    const caller = await verifyToken(env, token);
    const unsigned = `${btoa('{"alg":"none","typ":"baton1+jwt"}').replaceAll("=", "")}.${token.split(".")[1]}.`;
    const forged = await signToken({ BATON_SIGNING_KEY: OTHER_SECRET }, caller);
    const wrongKey = sandbox.apiKey.replace(/.{8}$/, "00000000");
    for (const bad of [undefined, "x", unsigned, forged, wrongKey, sandbox.sidecarToken]) {
      expect(await outcome(sandbox.call("GET", "/events", { token: bad }))).toBe("401 UNAUTHORIZED");
    }
    const expired = await signToken(env, { ...caller, token: { ...caller.token, expiresAtMs: Date.now() - 1000 } });
    expect(await outcome(sandbox.call("GET", "/events", { token: expired }))).toBe("401 TOKEN_EXPIRED");
  });

  it("stops taking a token that it had verified, once that expires", async () => {
    const sandbox = await newSandbox();
    const caller = await verifyToken(env, (await sandbox.mint({ scope: "read-only" })).token);
    const token = await signToken(env, { ...caller, token: { ...caller.token, expiresAtMs: Date.now() + 4000 } });
    const read = (): Promise<string> => outcome(sandbox.call("GET", "/events", { token }));
    expect(await read()).toBe("200");
    await expect.poll(read, { interval: 250 }).toBe("401 TOKEN_EXPIRED");
  });

  it("takes the old signing key's tokens while it is named as the previous one", async () => {
    const sandbox = await newSandbox();
    const { token } = await sandbox.mint({ scope: "read-only" });
    const rotated = { ...env, BATON_SIGNING_KEY: OTHER_SECRET };
    const rotating = { ...rotated, BATON_PREVIOUS_SIGNING_KEY: env.BATON_SIGNING_KEY };
    expect(await outcome(sandbox.call("GET", "/events", { token, env: rotating }))).toBe("200");
    expect(await outcome(sandbox.call("GET", "/events", { token, env: rotated }))).toBe("401 UNAUTHORIZED");
  });

  it("limits each credential's rate by itself", async () => {
    const [busy, quiet] = [await newAccount(), await newAccount()];
    const slow = { ...env, BATON_REQUESTS_PER_SECOND: "1" };
    const list = (token: string): Promise<Response> => call("GET", "/v1/sandboxes", { token, env: slow });
    const answers = await Promise.all(Array.from({ length: 50 }, () => list(busy.apiKey)));
    const refused = answers.find(({ status }) => status === 429) as Response;
    expect(refused.headers.get("retry-after")).toBe("1");
    expect(await outcome(refused)).toBe("429 RATE_LIMIT_EXCEEDED");
    expect(await outcome(list(quiet.apiKey))).toBe("200");
  });

  it("allows a burst of two seconds' worth, and then the rate", () => {
    const limit = new RateLimit(10);
    const taken = (atMs: number): number => Array.from({ length: 99 }, () => limit.take(atMs)).filter(Boolean).length;
    expect([taken(0), taken(500), taken(60_000)]).toEqual([20, 5, 20]);
  });
});

describe("CORS", () => {
  const origin = "https://app.example";

  it("answers a preflight without a credential", async () => {
    const headers = {
      origin,
      "access-control-request-method": "PUT",
      "access-control-request-headers": "authorization",
    };
    const response = await call("OPTIONS", "/v1/sidecar-proxy/any/files/raw", { headers });
    expect(response.status).toBe(204);
    expect(Object.fromEntries(response.headers)).toMatchObject({
      "access-control-allow-origin": origin,
      "access-control-allow-credentials": "true",
      "access-control-allow-headers": "authorization",
    });
  });

  it("lets a page read answers and errors, whichever part gives them", async () => {
    const sandbox = await newSandbox();
    for (const path of ["", "/runtime/health", "/nothing", "//"]) {
      const { headers } = await sandbox.call("GET", path, { headers: { origin } });
      expect(headers.get("access-control-allow-origin"), path).toBe(origin);
    }
  });

  it("keeps to the operator's list", async () => {
    const narrowed = { ...env, BATON_CORS_ORIGINS: `https://one.example, ${origin}/` };
    const allowed = async (from: string): Promise<string | null> =>
      (await call("GET", "/v1/keys", { headers: { origin: from }, env: narrowed })).headers.get(
        "access-control-allow-origin",
      );
    expect([await allowed(origin), await allowed("https://other.example")]).toEqual([origin, null]);
  });
});
