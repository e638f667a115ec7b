import { evictAllDurableObjects, runDurableObjectAlarm, runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { afterEach, describe, expect, it, vi } from "vitest";
import { sessionStub } from "../../../src/durable/env.ts";
import { Session } from "../../../src/durable/session/session.ts";
import type { CreatedGrant, CreatedJoinToken, CreatedKey, ExchangedGrant } from "../../../src/protocol/credentials.ts";
import { JOIN_PATH } from "../../../src/protocol/sandbox-link.ts";
import type { ConnectedSandbox } from "../../../src/protocol/sandboxes.ts";
import { call, newAccount, newSandbox, ok, outcome, Peer, type TestSandbox } from "./support.ts";

const WORKS = "404 NOT_FOUND";
const REVOKED = "401 TOKEN_REVOKED";

/** Asks a Session object, which has no process, and so answers 404 to whoever it admits. */
const ask = (sandbox: TestSandbox, token: string, sessionId = "s"): Promise<string> =>
  outcome(sandbox.call("GET", `/runtime/agents/sessions/${sessionId}/interactive`, { token }));

const revoke = (sandbox: TestSandbox, json: object): Promise<unknown> =>
  ok(sandbox.call("POST", "/revocations", { json }));

const share = (sandbox: TestSandbox, json: object = {}, token = sandbox.apiKey): Promise<CreatedGrant> =>
  ok(sandbox.call("POST", "/grants", { token, json: { sessionId: "s", access: "control", ...json } }));

const exchange = (token: string): Promise<Response> => call("POST", "/v1/grants/exchange", { token });

afterEach(() => {
  vi.restoreAllMocks();
  vi.useRealTimers();
});

describe("a revocation", () => {
  it("ends one token in sessions old and new, across evictions, and no other", async () => {
    const sandbox = await newSandbox();
    const [leaked, kept] = [await sandbox.mint({ scope: "read-only" }), await sandbox.mint({ scope: "read-only" })];
    expect(await ask(sandbox, leaked.token)).toBe(WORKS);
    await evictAllDurableObjects();
    expect(await revoke(sandbox, { tokenId: leaked.tokenId })).toEqual({ complete: true, pendingSessions: [] });
    await evictAllDurableObjects();
    expect([await ask(sandbox, leaked.token), await ask(sandbox, leaked.token, "new")]).toEqual([REVOKED, REVOKED]);
    expect(await ask(sandbox, kept.token)).toBe(WORKS);
  });

  it("ends a subject's tokens so far, and not the next one, however close in time", async () => {
    const sandbox = await newSandbox();
    for (let round = 0; round < 20; round++) {
      const { token } = await sandbox.mint({ sessionId: "s", subject: "ana" });
      expect(await ask(sandbox, token)).toBe(WORKS);
      await revoke(sandbox, { subject: "ana" });
      expect(await ask(sandbox, token)).toBe(REVOKED);
    }
  });

  it("ends a subject's tokens so far, and not the next one, after the clock has stepped back", async () => {
    const sandbox = await newSandbox();
    const mint = async (): Promise<string> => (await sandbox.mint({ sessionId: "s", subject: "ana" })).token;
    const token = await mint();
    for (const subject of ["ana", "bo"]) {
      await sandbox.evict();
      vi.setSystemTime(Date.now() - 20_000);
      await revoke(sandbox, { subject });
    }
    expect([await ask(sandbox, token), await ask(sandbox, await mint())]).toEqual([REVOKED, WORKS]);
  });

  it("names a session that has not confirmed, and retries by alarm until it has", async () => {
    const sandbox = await newSandbox();
    const { token, tokenId } = await sandbox.mint({ sessionId: "s" });
    await ask(sandbox, token);
    await ask(sandbox, sandbox.apiKey, "healthy");
    const stuck = sessionStub(env, { ...sandbox.address, sessionId: "s" }) as unknown as DurableObjectStub;
    const { applyPolicy } = Session.prototype;
    const fault = vi.spyOn(Session.prototype, "applyPolicy").mockImplementation(async function (
      this: Session,
      address,
      policy,
    ) {
      if (address.sessionId !== "s") return applyPolicy.call(this, address, policy);
      return { ok: false, error: { code: "NOT_READY", message: "Out of order" } };
    });
    expect(await runInDurableObject(stuck, (session) => session instanceof Session)).toBe(true);
    expect(await revoke(sandbox, { tokenId })).toEqual({ complete: false, pendingSessions: ["s"] });
    const acrossAccount = call("POST", "/v1/revocations", { token: sandbox.apiKey, json: { subject: "x" } });
    expect(await ok(acrossAccount)).toEqual({ complete: false, pendingSandboxes: [sandbox.id] });
    expect(await ask(sandbox, token)).toBe(WORKS);
    await sandbox.evict();
    fault.mockRestore();
    await expect.poll(() => ask(sandbox, token)).toBe(REVOKED);
  });

  it("wakes a session that is not in use only once, and still holds there", async () => {
    const sandbox = await newSandbox();
    await ok(sandbox.call("POST", "/runtime/agents/sessions", { json: { sessionId: "s" } }));
    const { token } = await sandbox.mint({ sessionId: "s", subject: "ana" });
    expect(await ask(sandbox, token)).toBe(WORKS);
    const pushes = vi.spyOn(Session.prototype, "applyPolicy");
    const pushed = (): number => pushes.mock.calls.filter(([{ sandboxId }]) => sandboxId === sandbox.id).length;
    for (const subject of ["bo", "cy", "ana"]) await revoke(sandbox, { subject });
    expect(pushed()).toBe(1);
    await evictAllDurableObjects();
    expect(await ask(sandbox, token)).toBe(REVOKED);
    for (const subject of ["bo", "cy"]) await revoke(sandbox, { subject });
    expect(pushed()).toBe(2);
    await ok(sandbox.call("DELETE", ""));
    expect(pushed()).toBe(3);
  });

  it("is not missed by a session that is asked while it resigns", async () => {
    const sandbox = await newSandbox();
    for (let round = 0; round < 30; round++) {
      const { token, tokenId } = await sandbox.mint({ sessionId: "s" });
      const keepAsking = async (): Promise<void> => {
        for (let times = 0; times < round % 4; times++) await ask(sandbox, token);
      };
      await Promise.all([revoke(sandbox, { subject: "bo" }), keepAsking(), revoke(sandbox, { subject: "cy" })]);
      await revoke(sandbox, { tokenId });
      expect(await ask(sandbox, token)).toBe(REVOKED);
    }
  });

  it("reaches every sandbox of the account, and no other account's", async () => {
    const account = await newAccount();
    const sandboxes = await Promise.all(Array.from({ length: 40 }, () => newSandbox({}, account)));
    const all = [...sandboxes, await newSandbox()];
    const tokens = await Promise.all(all.map((sandbox) => sandbox.mint({ sessionId: "s", subject: "ana" })));
    const askAll = (): Promise<string[]> =>
      Promise.all(all.map((sandbox, i) => ask(sandbox, tokens[i]?.token as string)));
    expect(new Set(await askAll())).toEqual(new Set([WORKS]));
    const answer = await ok(call("POST", "/v1/revocations", { token: account.apiKey, json: { subject: "ana" } }));
    expect(answer).toEqual({ complete: true, pendingSandboxes: [] });
    expect(await askAll()).toEqual([...sandboxes.map(() => REVOKED), WORKS]);
  });

  it.each([{}, { tokenId: "a", subject: "b" }, { all: false }])("refuses the request %j", async (json) => {
    expect(await outcome((await newSandbox()).call("POST", "/revocations", { json }))).toBe("400 VALIDATION_ERROR");
  });
});

describe("a revoked key", () => {
  it("is refused at once, with all that it gave out and its open feed", async () => {
    const sandbox = await newSandbox();
    const { id, apiKey: token } = await ok<CreatedKey>(
      call("POST", "/v1/keys", { token: sandbox.apiKey, json: { name: "ci" } }),
    );
    const minted = await sandbox.mint({ sessionId: "s" }, { token });
    const { connection } = await ok<ConnectedSandbox>(sandbox.call("GET", "", { token }));
    const { grant } = await share(sandbox, {}, token);
    const { joinToken } = await ok<CreatedJoinToken>(
      call("POST", "/v1/join-tokens", { token, json: { name: "image" } }),
    );
    const feed = await Peer.of(call("GET", "/v1/events", { token, headers: { upgrade: "websocket" } }));
    expect(await ask(sandbox, token)).toBe(WORKS);

    expect(await ok(call("DELETE", `/v1/keys/${id}`, { token: sandbox.apiKey }))).toMatchObject({ complete: true });
    for (const credential of [token, minted.token, connection.authToken])
      expect(await ask(sandbox, credential)).toBe(REVOKED);
    expect(await outcome(call("POST", "/v1/keys", { token, json: { name: "again" } }))).toBe(REVOKED);
    expect(await outcome(exchange(grant))).toBe(REVOKED);
    expect(
      await outcome(call("POST", JOIN_PATH, { token: joinToken, json: { enrolmentId: crypto.randomUUID() } })),
    ).toBe(REVOKED);
    expect(await feed.next("error")).toMatchObject({ code: "TOKEN_REVOKED" });
    const later = await newSandbox({}, { id: sandbox.address.accountId, apiKey: sandbox.apiKey });
    expect(await outcome(later.call("GET", "", { token }))).toBe(REVOKED);
    expect(await ask(sandbox, sandbox.apiKey)).toBe(WORKS);
  });

  it("is soon refused by the Worker itself, where no object is asked", async () => {
    const sandbox = await newSandbox();
    const { keys } = await ok<{ keys: { id: string }[] }>(call("GET", "/v1/keys", { token: sandbox.apiKey }));
    await ok(call("DELETE", `/v1/keys/${keys[0]?.id}`, { token: sandbox.apiKey }));
    vi.setSystemTime(Date.now() + 5000);
    expect(await outcome(sandbox.call("GET", "/runtime/agents/unknown"))).toBe(REVOKED);
  });

  it("can be replaced by the root key", async () => {
    const account = await newAccount();
    const init = { token: env.BATON_ROOT_KEY, json: { name: "spare" } };
    const { apiKey: token } = await ok<CreatedKey>(call("POST", `/v1/accounts/${account.id}/keys`, init));
    expect(await ok(call("GET", "/v1/keys", { token }))).toMatchObject({ keys: [{ name: "spare" }, { name: "test" }] });
    expect(await outcome(call("POST", "/v1/accounts/nobody/keys", init))).toBe("404 NOT_FOUND");
  });
});

describe("a share grant", () => {
  it.each([
    ["control", "terminal", "400 VALIDATION_ERROR"],
    ["watch", "read-only", "403 FORBIDDEN"],
  ])("to %s gives %s tokens for its session alone", async (access, tokenAccess, claimOutcome) => {
    const sandbox = await newSandbox();
    const { grant, ...info } = await share(sandbox, { access });
    await sandbox.evict();
    const { token, ...exchanged } = await ok<ExchangedGrant>(exchange(grant));
    expect(exchanged).toMatchObject({ access: tokenAccess, grant: info });
    expect([await ask(sandbox, token), await ask(sandbox, token, "other")]).toEqual([WORKS, "403 FORBIDDEN"]);
    expect(await outcome(sandbox.call("GET", "/runtime/files/tree", { token }))).toBe("403 FORBIDDEN");
    expect(await outcome(sandbox.call("POST", "/runtime/agents/sessions/s/interactive/control", { token }))).toBe(
      claimOutcome,
    );
    expect(await ask(sandbox, grant)).toBe("401 UNAUTHORIZED");
    expect(await outcome(exchange(grant.replace(/.{8}$/, "00000000")))).toBe(REVOKED);
    expect(await ok(sandbox.call("GET", "/grants"))).toEqual({ grants: [info] });
  });

  it.each<[string, (sandbox: TestSandbox, id: string) => Promise<unknown>]>([
    ["its own revocation", (sandbox, id) => ok(sandbox.call("DELETE", `/grants/${id}`))],
    ["its subject's", (sandbox) => revoke(sandbox, { subject: "ana" })],
    ["the sandbox's", (sandbox) => revoke(sandbox, { all: true })],
    [
      "its expiry",
      async (sandbox) => {
        vi.setSystemTime(Date.now() + 61_000);
        await runDurableObjectAlarm(sandbox.stub as unknown as DurableObjectStub);
      },
    ],
  ])("ends with %s, and so do its tokens", async (_, end) => {
    const sandbox = await newSandbox();
    const { id, grant } = await share(sandbox, { subject: "ana", ttlMinutes: 1 });
    const { token } = await ok<ExchangedGrant>(exchange(grant));
    expect(await ask(sandbox, token)).toBe(WORKS);
    await end(sandbox, id);
    expect([await outcome(exchange(grant)), await ask(sandbox, token)]).toEqual([REVOKED, REVOKED]);
    expect(await ok(sandbox.call("GET", "/grants"))).toEqual({ grants: [] });
  });
});
