import * as fc from "fast-check";
import { expect, it, vi } from "vitest";
import { HOUR_MS } from "../../src/protocol/limits.ts";
import { CHECKERS } from "./checkers.ts";
import { plans, simulate } from "./world.ts";

const HISTORIES = Number(process.env.SIM_HISTORIES ?? 2000);
const SEED = Number(process.env.SIM_SEED ?? 1);

// A report that the simulated network lost is logged, and there are thousands.
vi.spyOn(console, "warn").mockImplementation(() => {});

it(`keeps every guarantee in ${HISTORIES} histories with faults`, { timeout: HOUR_MS }, async () => {
  const totals = { steps: 0, launches: 0, claims: 0, deliveries: 0, unknowns: 0 };
  const property = fc.asyncProperty(plans, async (plan) => {
    const history = await simulate(plan);
    const broken = Object.entries(CHECKERS).flatMap(([name, check]) =>
      check(history).map((fault) => `${name}: ${fault}`),
    );
    if (broken.length > 0) throw new Error(broken.join("\n"));
    totals.steps += plan.steps.length;
    totals.launches += history.processes.length;
    totals.claims += history.acts.filter(({ kind, generations }) => kind === "claim" && generations.length > 0).length;
    totals.deliveries += history.processes.reduce((sum, { received }) => sum + received.split("]").length - 1, 0);
    totals.unknowns += history.acts.filter(({ answers }) => answers.some(({ kind }) => kind === "unknown")).length;
  });
  await fc.assert(property, { numRuns: HISTORIES, seed: SEED, endOnFailure: !!process.env.SIM_NO_SHRINK });
  console.info(totals);
  // Histories in which nothing got through would pass every checker.
  for (const total of Object.values(totals)) expect(total).toBeGreaterThan(HISTORIES);
});
