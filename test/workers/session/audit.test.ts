import { runDurableObjectAlarm } from "cloudflare:test";
import { afterEach, describe, expect, it, vi } from "vitest";
import type { Approval } from "../../../src/protocol/approvals.ts";
import type { FeedEvent } from "../../../src/protocol/events.ts";
import { MINUTE_MS } from "../../../src/protocol/limits.ts";
import { call, ok } from "../fleet/support.ts";
import { EVICTIONS, Rig } from "./rig.ts";

afterEach(() => {
  vi.useRealTimers();
});

async function logged({ sandbox }: Rig, path: string, types: string[]): Promise<FeedEvent[]> {
  const { events } = await ok<{ events: FeedEvent[] }>(call("GET", `${path}?since=0`, { token: sandbox.apiKey }));
  return events.filter(({ type }) => types.includes(type));
}

/** The log has these events in this order, and no others of their types. */
async function expectLog(
  rig: Rig,
  expected: (Partial<FeedEvent> & { type: string })[],
  path = `/v1/sandboxes/${rig.sandbox.id}/events`,
): Promise<void> {
  const types = expected.map(({ type }) => type);
  await expect.poll(() => logged(rig, path, types)).toMatchObject(expected);
}

async function person(rig: Rig, guard?: true): Promise<{ token: string; by: { subject: string; tokenId: string } }> {
  const { token, tokenId } = await rig.sandbox.mint({ sessionId: rig.session.sessionId, subject: "ana", guard });
  return { token, by: { subject: "ana", tokenId } };
}

describe.each(EVICTIONS)("the event log, %s", (_, evicting) => {
  it("names who attached, claimed, prompted and stopped, once each, with the prompt's digest", async () => {
    const rig = await Rig.started(evicting);
    const { session } = rig;
    const { token, by } = await person(rig);
    const control = await session.takeOver(1, token);
    await rig.attach(rig.holder(control), undefined, token);
    const prompt = session.promptRequest("ls", control);
    for (let tries = 0; tries < 2; tries++) await ok(session.call("POST", "/prompt", prompt, token));
    await ok(session.call("DELETE", "", session.stopRequest(control), token));

    await expectLog(rig, [
      { type: "session.start", data: { outcome: "accepted" } },
      { type: "claim.granted", data: { generation: 1 } },
      { type: "claim.granted", ...by, data: { generation: 2 } },
      { type: "viewer.attach", ...by, data: { role: "writer" } },
      { type: "prompt.sent", ...by, data: { requestDigest: prompt.requestDigest, outcome: "accepted" } },
      { type: "session.exit", data: { reason: "stopped" } },
      { type: "session.stop", ...by },
    ]);
  });

  it("names whose lease ran out", async () => {
    const rig = await Rig.started(evicting);
    const { token, by } = await person(rig);
    await rig.session.takeOver(1, token, "?leaseSeconds=60");
    vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + MINUTE_MS + 1, shouldAdvanceTime: true });
    await runDurableObjectAlarm(rig.stub);
    await expectLog(rig, [{ type: "claim.expired", ...by, data: { generation: 2 } }]);
  });

  it("follows an approval from the asking to its use", async () => {
    const rig = await Rig.started(evicting);
    const { session, sandbox } = rig;
    const { sessionId } = session;
    const { token, by } = await person(rig, true);
    const prompt = session.promptRequest("make");
    await session.call("POST", "/prompt", prompt, token);
    const { approvals } = await ok<{ approvals: Approval[] }>(sandbox.call("GET", `/approvals?sessionId=${sessionId}`));
    const data = { approvalId: approvals[0]?.id };
    await ok(sandbox.call("POST", `/approvals/${data.approvalId}`, { json: { decision: "approve", sessionId } }));
    await ok(session.call("POST", "/prompt", prompt, token));

    await expectLog(rig, [
      { type: "approval.requested", ...by, data },
      { type: "approval.approved", keyId: expect.any(String), data },
      { type: "approval.used", ...by, data },
    ]);
  });
});

it("tells the fleet's feed when an agent is blocked, finishes a turn, changes hands and exits", async () => {
  const rig = await Rig.started();
  const { session, sidecar } = rig;
  const expected: Parameters<typeof expectLog>[1] = [{ type: "claim.granted", data: { generation: 1 } }];
  for (const state of ["blocked", "working", "idle"] as const) {
    sidecar.send({ type: "agent", agent: { state } });
    expected.push({ type: "agent.state", sessionId: session.sessionId, data: { state } });
    await expectLog(rig, expected, "/v1/events");
  }
  await session.takeOver(1);
  sidecar.exit({ reason: "exited", exitCode: 3 });
  expected.push({ type: "claim.granted", data: { generation: 2 } }, { type: "session.exit", data: { exitCode: 3 } });
  await expectLog(rig, expected, "/v1/events");
});
