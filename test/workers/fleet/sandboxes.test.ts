import { env } from "cloudflare:workers";
import { describe, expect, it } from "vitest";
import { accountStub, sandboxStub } from "../../../src/durable/env.ts";
import { Environments } from "../../../src/durable/sandbox/environment.ts";
import type { CreatedJoinToken } from "../../../src/protocol/credentials.ts";
import { JOIN_PATH } from "../../../src/protocol/sandbox-link.ts";
import { CreatedSandbox, MintedToken, type SandboxList } from "../../../src/protocol/sandboxes.ts";
import { formatSecret } from "../../../src/protocol/secret-format.ts";
import { call, dump, inObject, newAccount, newSandbox, ok, outcome, TestSandbox } from "./support.ts";

describe("creating a sandbox", () => {
  it("gives one sandbox and one sidecar token for one idempotency key", async () => {
    const { apiKey: token } = await newAccount();
    const init = { token, json: { name: "a", metadata: { team: [1] } }, headers: { "idempotency-key": "k" } };
    const answers = await Promise.all(Array.from({ length: 20 }, () => ok(call("POST", "/v1/sandboxes", init))));
    const made = answers.map((answer) => CreatedSandbox.parse(answer));
    expect(new Set(made.map(({ id, sidecarToken }) => `${id} ${sidecarToken}`)).size).toBe(1);
    expect(made.filter(({ createReceipt }) => createReceipt.outcome === "created")).toHaveLength(1);
    expect(made[0]).toMatchObject({ ...init.json, status: "pending", sidecarToken: expect.any(String) });
    const other = call("POST", "/v1/sandboxes", { token, json: { name: "b", idempotencyKey: "k" } });
    expect(await outcome(other)).toBe("409 IDEMPOTENCY_KEY_REUSED");
  });

  it("leaves the sidecar token out of a replay once it was rotated", async () => {
    const sandbox = await newSandbox({ idempotencyKey: "k" });
    await ok(sandbox.call("POST", "/sidecar-token"));
    const replay = await ok(call("POST", "/v1/sandboxes", { token: sandbox.apiKey, json: { idempotencyKey: "k" } }));
    expect(replay).toMatchObject({ id: sandbox.id });
    expect(replay).not.toHaveProperty("sidecarToken");
  });

  it("lists by status and in pages, newest first", async () => {
    const account = await newAccount();
    const [first, second, third] = [
      await newSandbox({}, account),
      await newSandbox({}, account),
      await newSandbox({ locationHint: "weur" }, account),
    ];
    const list = (query: string): Promise<SandboxList> =>
      ok(call("GET", `/v1/sandboxes?${query}`, { token: account.apiKey }));
    expect(await list("limit=2")).toMatchObject({ total: 3, sandboxes: [{ id: third.id }, { id: second.id }] });
    expect(await list("offset=2")).toMatchObject({ total: 3, sandboxes: [{ id: first.id }] });
    await second.link();
    await expect
      .poll(() => list("status=running"))
      .toMatchObject({ total: 1, sandboxes: [{ id: second.id, sidecarVersion: "9.9.9" }] });
  });

  it.each([
    [undefined, 5],
    [0, 1],
    [600, 15],
  ])("clamps a token's life of %j minutes to %i", async (ttlMinutes, minutes) => {
    const sandbox = await newSandbox();
    const before = Math.floor(Date.now() / 1000);
    const minted = MintedToken.parse(await sandbox.mint({ sessionId: "s", access: "read-only", ttlMinutes }));
    expect(minted.expiresAt - minutes * 60).toBeGreaterThanOrEqual(before);
    expect(minted.expiresAt - minutes * 60).toBeLessThanOrEqual(Date.now() / 1000);
    expect(minted).toMatchObject({
      access: "read-only",
      sidecarProxyUrl: `https://gateway.test/v1/sidecar-proxy/${sandbox.id}`,
    });
  });

  it.each([
    { scope: "session-runtime" },
    { scope: "session", sessionId: "s" },
    { scope: "project", access: "terminal" },
    { scope: "all" },
  ])("refuses to mint %j", async (json) => {
    expect(await outcome((await newSandbox()).call("POST", "/scoped-token", { json }))).toBe("400 VALIDATION_ERROR");
  });
});

describe("what is stored", () => {
  it("is nothing for a sandbox or an account that does not exist", async () => {
    const [owner, stranger] = [await newSandbox(), await newAccount()];
    const theirs = new TestSandbox(stranger, { id: owner.id });
    const requests = [
      ["GET", ""],
      ["DELETE", ""],
      ["GET", "/events"],
      ["POST", "/drain"],
      ["GET", "/runtime/health"],
      ["GET", "/runtime/terminals"],
    ] as const;
    for (const [method, path] of requests) expect(await outcome(theirs.call(method, path)), path).toBe("404 NOT_FOUND");
    expect(await outcome(theirs.dial("boot", formatSecret({ kind: "sidecar", ...theirs.address })))).toBe(
      "401 UNAUTHORIZED",
    );
    expect(await dump(sandboxStub(env, theirs.address))).toBe("[]");

    const token = formatSecret({ kind: "key", accountId: "nobody", id: "key-1" });
    expect(await outcome(call("GET", "/v1/keys", { token }))).toBe("401 UNAUTHORIZED");
    expect(await dump(accountStub(env, "nobody"))).toBe("[]");
  });

  it("holds no secret and no variable in the clear", async () => {
    const sandbox = await newSandbox({ name: "findable", env: { MODEL_KEY: "sk-very-secret" } });
    const { grant } = await ok<{ grant: string }>(
      sandbox.call("POST", "/grants", { json: { sessionId: "s", access: "watch" } }),
    );
    const stored = (await dump(sandbox.stub)) + (await dump(accountStub(env, sandbox.address.accountId)));
    expect(stored).toContain("findable");
    for (const secret of ["sk-very-secret", "MODEL_KEY", sandbox.sidecarToken, sandbox.apiKey, grant]) {
      expect(stored).not.toContain(secret.slice(-40));
    }
  });

  it("is erased by a delete, which can be repeated", async () => {
    const sandbox = await newSandbox({ name: "findable" });
    await sandbox.report("findable-session", {}, ["findable.event"]);
    const link = await sandbox.link();
    expect(await ok(sandbox.call("DELETE", ""))).toMatchObject({ complete: true });
    await link.closed;
    await sandbox.evict();
    expect(await outcome(sandbox.call("DELETE", ""))).toBe("200");
    expect(await outcome(sandbox.call("GET", ""))).toBe("404 NOT_FOUND");
    expect(await outcome(sandbox.dial())).toBe("404 NOT_FOUND");
    expect(await sandbox.stub.admitLaunch("s")).toMatchObject({ error: { code: "NOT_FOUND" } });
    expect(await dump(sandbox.stub)).not.toContain("findable");
    expect(await ok(call("GET", "/v1/sandboxes", { token: sandbox.apiKey }))).toMatchObject({ total: 0 });
    expect(await ok(call("GET", "/v1/sessions", { token: sandbox.apiKey }))).toMatchObject({ sessions: [] });
  });
});

describe("the write-only environment", () => {
  it("reaches a launch, with a session's own on top, and a replayed create does not undo it", async () => {
    const create = { idempotencyKey: "k", env: { OLD: "1" } };
    const sandbox = await newSandbox(create);
    expect(await ok(sandbox.call("PUT", "/env", { json: { env: { A: "all", B: "all" } } }))).toEqual({
      names: ["A", "B"],
    });
    await ok(sandbox.call("PUT", "/env", { json: { env: { B: "自分" }, sessionId: "s" } }));
    await ok(call("POST", "/v1/sandboxes", { token: sandbox.apiKey, json: create }));
    await sandbox.evict();
    expect(await sandbox.stub.admitLaunch("s")).toEqual({ ok: true, value: { A: "all", B: "自分" } });
    expect(await sandbox.stub.admitLaunch("t")).toEqual({ ok: true, value: { A: "all", B: "all" } });
  });

  it("survives each secret changing in turn, and says so if both change at once", async () => {
    const sandbox = await newSandbox({ env: { A: "1" } });
    const read = (root: string, signing: string): Promise<unknown> =>
      inObject(sandbox.stub, (storage) =>
        new Environments(storage, { BATON_ROOT_KEY: root, BATON_SIGNING_KEY: signing }).forLaunch("s").catch(String),
      );
    expect(await read(env.BATON_ROOT_KEY, "signing 2")).toEqual({ A: "1" });
    expect(await read("root 2", "signing 2")).toEqual({ A: "1" });
    expect(await read("root 3", "signing 3")).toMatch(/Set it again/);
  });
});

describe("launches", () => {
  it("are held to the limit of live sessions, even all at once", async () => {
    const sandbox = await newSandbox();
    const { stub } = sandbox;
    const results = await Promise.all(Array.from({ length: 1003 }, (_, index) => stub.admitLaunch(`s${index}`)));
    expect(results.flatMap((result) => (result.ok ? [] : result.error.code))).toEqual(Array(3).fill("QUOTA_EXCEEDED"));
    await sandbox.report("s0", { state: "exited" });
    expect(await stub.admitLaunch("next")).toMatchObject({ ok: true });
  });

  it("are refused while the sandbox is paused", async () => {
    const sandbox = await newSandbox();
    await sandbox.link();
    await ok(sandbox.call("PUT", "/paused", { json: { paused: true } }));
    await sandbox.evict();
    expect(await sandbox.stub.admitLaunch("s")).toMatchObject({ error: { code: "INVALID_STATE" } });
    expect(await outcome(sandbox.call("POST", "/runtime/terminals/commands", { json: { command: "true" } }))).toBe(
      "409 INVALID_STATE",
    );
    await ok(sandbox.call("PUT", "/paused", { json: { paused: false } }));
    expect(await sandbox.stub.admitLaunch("s")).toMatchObject({ ok: true });
  });
});

describe("a join token", () => {
  it("enrols each machine once, does nothing else, and can be revoked", async () => {
    const account = await newAccount();
    const { id, joinToken: token } = await ok<CreatedJoinToken>(
      call("POST", "/v1/join-tokens", { token: account.apiKey, json: { name: "image" } }),
    );
    const join = (enrolmentId: string): Promise<Response> => call("POST", JOIN_PATH, { token, json: { enrolmentId } });
    const enrolmentId = crypto.randomUUID();
    const joined = await ok<{ sandboxId: string; sidecarToken: string }>(join(enrolmentId));
    expect(await ok(join(enrolmentId))).toEqual(joined);
    expect(await outcome(call("GET", "/v1/sandboxes", { token }))).toBe("401 UNAUTHORIZED");
    const asKey = token.replace("baton_join", "baton_key");
    expect(await outcome(call("GET", "/v1/sandboxes", { token: asKey }))).toBe("401 UNAUTHORIZED");

    await ok(call("DELETE", `/v1/join-tokens/${id}`, { token: account.apiKey }));
    expect(await outcome(join(crypto.randomUUID()))).toBe("401 TOKEN_REVOKED");
    const sandbox = new TestSandbox(account, { id: joined.sandboxId, sidecarToken: joined.sidecarToken });
    await sandbox.link();
    expect(await ok(sandbox.call("GET", ""))).toMatchObject({ joined: true, status: "running" });
  });
});
