import { describe, expect, it, onTestFinished, vi } from "vitest";
import { Feeds } from "../../../src/durable/fleet/feeds.ts";
import { BatonError } from "../../../src/protocol/errors.ts";
import { askSession, type SessionContext } from "../../../src/worker/session-call.ts";
import { runBody } from "../../support/run-wire.ts";
import { ok, outcome } from "../fleet/support.ts";
import { Rig } from "./rig.ts";

const SESSION = "batch";
const RUN = runBody(SESSION, "work", "acp", { executionId: "e", detach: true });

describe("a request whose token is revoked after it has had its effect", () => {
  async function rigged(): Promise<{ rig: Rig; token: string; revoke(): Promise<unknown> }> {
    const rig = await Rig.create(false, SESSION);
    const { token, tokenId } = await rig.sandbox.mint({ sessionId: SESSION });
    return { rig, token, revoke: () => ok(rig.sandbox.call("POST", "/revocations", { json: { tokenId } })) };
  }

  it.each([
    ["run", "/agents/run/stream", RUN],
    ["start", "/terminals", {}],
  ] as const)("is not told that its %s did nothing", async (kind, path, json) => {
    const { rig, token, revoke } = await rigged();
    rig.sidecar.mode = "hold";
    const asked = rig.call("POST", path, json, token);
    await rig.sidecar.received(kind);
    await revoke();
    rig.sidecar.answer();
    expect(await outcome(asked)).toBe("504 TIMEOUT");
    expect(await outcome(rig.call("POST", path, json, token))).toBe("401 TOKEN_REVOKED");
  });

  it("is not told so while it waits for its run to end", async () => {
    const { rig, token, revoke } = await rigged();
    const asked = rig.call("POST", "/agents/run", RUN, token);
    await expect.poll(() => outcome(rig.call("GET", "/agents/run/e"))).toBe("200");
    await revoke();
    expect(await outcome(asked)).toBe("504 TIMEOUT");
  });
});

it("does not tell a run that began, but found no room for its stream, that it did nothing", async () => {
  const rig = await Rig.create(false, SESSION);
  vi.spyOn(Feeds.prototype, "accept").mockImplementationOnce(() => {
    throw new BatonError("QUOTA_EXCEEDED", "This feed has all the followers that it may.");
  });
  onTestFinished(() => void vi.restoreAllMocks());
  const answer = await outcome(rig.call("POST", "/agents/run/stream", RUN));
  expect([answer, rig.sidecar.count("run")]).toEqual(["504 TIMEOUT", 1]);
});

it.each(["TOKEN_REVOKED", "NOT_FOUND", "INTERACTION_NOT_FOUND", "EXPIRED"])(
  "does not pass on %s from the repeat of a call whose answer was lost",
  async (code) => {
    const call = vi.fn().mockResolvedValue({ ok: false, error: { code, message: "Gone." } });
    const env = { SESSION: { getByName: () => ({ call }) } };
    const context = { env, address: { accountId: "a", sandboxId: "s" }, params: { sessionId: SESSION } };
    const answer = (): Promise<unknown> =>
      askSession(context as unknown as SessionContext, "answerQuestion", {
        response: { id: "q", outcome: "declined" },
      });
    await expect(answer()).rejects.toMatchObject({ code });
    call.mockRejectedValueOnce(Object.assign(new Error("Lost."), { retryable: true }));
    await expect(answer()).rejects.toMatchObject({ code: "TIMEOUT" });
  },
);
