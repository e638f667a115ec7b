import { expect, it } from "vitest";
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
