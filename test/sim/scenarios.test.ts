import { expect, it } from "vitest";
import { faultsIn } from "./checkers.ts";
import { simulate } from "./world.ts";

// Random histories come to this only once in a thousand or so.
it("ends a run that was erased while its link was down, before a terminal starts", async () => {
  const steps = ["cutLink", "erase", "openPlain"].map((move) => ({ move, person: 0, choice: 0, thenWaitMs: 20 }));
  let succeeded = 0;
  for (let seed = 0; seed < 20; seed++) {
    const plan = { theme: "headless", seed, faultRate: 0, hibernatesEagerly: false, cold: false, steps } as const;
    const { overlaps, turns, processes } = await simulate(plan);
    expect(overlaps).toEqual([]);
    if (turns[0]?.end === "cancelled") succeeded += processes.length;
  }
  expect(succeeded).toBeGreaterThan(0);
});

// The seed delays the Sandbox's leave to launch until both sockets are gone, and a revocation has come.
it("keeps a blank session while the init of a revoked socket is still being served", async () => {
  const moves = [
    ["revoke", 0],
    ["read", 100],
    ["openPlain", 100],
    ["revoke", 0],
    ["cutLink", 0],
    ["read", 20],
    ["mint", 3000],
  ] as const;
  const steps = moves.map(([move, thenWaitMs]) => ({ move, person: 0, choice: 0, thenWaitMs }));
  const plan = { theme: "unused", seed: 1587795934, faultRate: 0.1, hibernatesEagerly: false, cold: true } as const;
  const history = await simulate({ ...plan, steps });
  expect(faultsIn(history)).toEqual([]);
});
