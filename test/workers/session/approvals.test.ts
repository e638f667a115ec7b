import { runDurableObjectAlarm, runInDurableObject } from "cloudflare:test";
import { afterEach, describe, expect, it, vi } from "vitest";
import {
  APPROVAL_LASTS_MS,
  APPROVAL_PENDING_MS,
  APPROVALS_MAX,
  type Approval,
} from "../../../src/protocol/approvals.ts";
import { refusalOf } from "../../support/wire.ts";
import { ok } from "../fleet/support.ts";
import { EVICTIONS, Rig } from "./rig.ts";

afterEach(() => {
  vi.useRealTimers();
});

const pass = (ms: number): void =>
  void vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + ms, shouldAdvanceTime: true });

async function guardedRig(evicting: boolean): Promise<{
  rig: Rig;
  prompt(text: string, operationId?: string): Promise<Response>;
  list(): Promise<Approval[]>;
  approve(): Promise<void>;
}> {
  const rig = await Rig.started(evicting);
  const { session, sandbox } = rig;
  const token = await rig.token({ guard: true, ttlMinutes: 15 });
  const path = `/agents/sessions/${encodeURIComponent(session.sessionId)}/interactive/prompt`;
  const list = async (): Promise<Approval[]> =>
    (
      await ok<{ approvals: Approval[] }>(
        sandbox.call("GET", `/approvals?sessionId=${encodeURIComponent(session.sessionId)}`),
      )
    ).approvals;
  return {
    rig,
    list,
    prompt: (text, operationId) =>
      rig.call("POST", path, session.promptRequest(text, session.control, operationId), token),
    async approve() {
      const [pending] = await list();
      await ok(
        sandbox.call("POST", `/approvals/${pending?.id}`, {
          json: { decision: "approve", sessionId: session.sessionId },
        }),
      );
      await rig.step();
    },
  };
}

describe.each(EVICTIONS)("an approval, %s", (_, evicting) => {
  it("lapses after 60 s, and approving it again does not prolong it", async () => {
    const { rig, prompt, approve } = await guardedRig(evicting);
    await prompt("make");
    await approve();
    pass(APPROVAL_LASTS_MS / 2);
    await approve();
    pass(APPROVAL_LASTS_MS / 2 + 1);
    expect(await refusalOf(prompt("make"))).toBe("403 APPROVAL_REQUIRED");
    expect(rig.sidecar.count("prompt")).toBe(0);
  });

  it("still serves its own operation after the sidecar refused it, and no other", async () => {
    const { rig, prompt, approve } = await guardedRig(evicting);
    await prompt("make");
    await approve();
    rig.sidecar.refusal = { ok: false, error: { code: "NOT_ACCEPTING_INPUT", message: "A dialog is open." } };
    expect(await refusalOf(prompt("make", "first"))).toBe("409 NOT_ACCEPTING_INPUT");
    rig.sidecar.refusal = undefined;
    expect(await refusalOf(prompt("make", "second"))).toBe("403 APPROVAL_REQUIRED");
    expect(await ok(prompt("make", "first"))).toMatchObject({ data: { status: "accepted" } });
  });

  it("is erased by the alarm, with its text", async () => {
    const { rig, prompt } = await guardedRig(evicting);
    const rows = (): Promise<number> =>
      runInDurableObject(rig.stub, (_, ctx) => ctx.storage.sql.exec("SELECT 1 FROM approvals").toArray().length);
    await prompt("make");
    expect(await rows()).toBe(1);
    pass(APPROVAL_PENDING_MS + 1);
    await runDurableObjectAlarm(rig.stub);
    expect(await rows()).toBe(0);
  });
});

it("keeps only the newest requests", async () => {
  const { prompt, list } = await guardedRig(false);
  for (let i = 0; i <= APPROVALS_MAX; i++) await prompt(`make ${i}`);
  const pending = await list();
  expect([pending.length, pending[0]?.input]).toEqual([APPROVALS_MAX, "make 1"]);
});
