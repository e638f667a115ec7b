import { describe, expect, it, vi } from "vitest";
import type { SessionUp } from "../../../src/protocol/session-link.ts";
import { Attempts } from "../../../src/sidecar/session/attempts.ts";
import { admits, advance } from "../../../src/sidecar/terminal/fence.ts";
import { Writers } from "../../../src/sidecar/terminal/writers.ts";

describe("an attempt", () => {
  it("runs once however often it arrives, and its outcome is kept until it is settled", async () => {
    const sent: SessionUp[] = [];
    const attempts = new Attempts((message) => sent.push(message), vi.fn());
    const work = vi.fn(async () => "value");
    await Promise.all([attempts.run(1, work), attempts.run(1, work)]);
    await attempts.run(1, work);
    attempts.reportAll();
    expect(work).toHaveBeenCalledOnce();
    expect(sent).toEqual(Array(3).fill({ type: "outcome", attempt: 1, outcome: { ok: true, value: "value" } }));
    expect(attempts.unsettled).toEqual([1]);
    attempts.settle(1);
    expect(attempts.unsettled).toEqual([]);
  });

  it("that fails unexpectedly is no refusal, and its error's text stays in the log", async () => {
    const [send, log] = [vi.fn(), vi.fn()];
    await new Attempts(send, log).run(1, () => Promise.reject(new Error("private")));
    expect(send.mock.lastCall?.[0].outcome.error.code).toBe("INTERNAL_ERROR");
    expect(JSON.stringify(send.mock.calls)).not.toContain("private");
    expect(log).toHaveBeenCalledOnce();
  });
});

describe("numbered input", () => {
  it("is taken only in turn, and a returning writer hears how far it got", () => {
    const send = vi.fn();
    const writers = new Writers(send);
    writers.announce({ id: 9, typed: 4 });
    expect([4, 6, 5, 5, 6].map((seq) => writers.take(9, seq))).toEqual([false, false, true, false, true]);
    writers.report();
    writers.announce({ id: 9, typed: 4 });
    expect(send).toHaveBeenLastCalledWith({ type: "typed", writer: 9, seq: 6, resend: true });
  });
});

describe("a fence", () => {
  it("is not moved back or opened again by a late message", () => {
    const closed = { generation: 5, open: false };
    const fence = [4, 5].reduce((now, generation) => advance(now, { generation, open: true }), closed);
    expect([4, 5, 6].map((generation) => admits(fence, generation))).toEqual([false, false, true]);
  });
});
