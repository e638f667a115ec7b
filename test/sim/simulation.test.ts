import * as fc from "fast-check";
import { expect, it } from "vitest";
import { HOUR_MS } from "../../src/protocol/limits.ts";
import { faultsIn } from "./checkers.ts";
import { type History, happened } from "./history.ts";
import type { Theme } from "./moves.ts";
import { plans, simulate } from "./world.ts";

/** Of each theme. */
const HISTORIES = Number(process.env.SIM_HISTORIES ?? 500);
const SEED = Number(process.env.SIM_SEED ?? 1);
/** As a failure prints it, to go straight to that history. */
const PATH = process.env.SIM_PATH;

const sum = (counts: number[]): number => counts.reduce((total, count) => total + count, 0);
const acknowledged = (kind: string) => (history: History) =>
  history.acts.filter((act) => act.kind === kind && happened(act)).length;

const COUNTS = {
  unknowns: ({ acts }) => acts.filter(({ answers }) => answers.some(({ kind }) => kind === "unknown")).length,
  launches: ({ processes }) => processes.length,
  deliveries: ({ processes }) => sum(processes.map(({ received }) => received.split("]").length - 1)),
  claims: acknowledged("claim"),
  turns: ({ turns }) => turns.length,
  cancels: acknowledged("cancel"),
  answers: acknowledged("answer"),
  reads: acknowledged("read"),
  revoked: ({ revokedAtMs }) => revokedAtMs.size,
  resumes: ({ readings }) => readings.filter(({ since, events }) => since > 0 && events.length > 0).length,
} satisfies Record<string, (history: History) => number>;

// Histories in which nothing got through would pass every checker.
const EXPECTED: Record<Theme, (keyof typeof COUNTS)[]> = {
  interactive: ["unknowns", "launches", "deliveries", "claims"],
  plain: ["unknowns", "launches", "deliveries"],
  headless: ["unknowns", "turns", "cancels", "answers", "resumes"],
  unused: ["reads", "revoked"],
};

it.each(Object.keys(EXPECTED) as Theme[])(
  `keeps every guarantee in ${HISTORIES} %s histories with faults`,
  { timeout: HOUR_MS },
  async (theme) => {
    const totals: Record<string, number> = {};
    const add = (name: string, count: number): unknown =>
      Object.assign(totals, { [name]: (totals[name] ?? 0) + count });
    const property = fc.asyncProperty(plans(theme), async (plan) => {
      const history = await simulate(plan);
      const broken = faultsIn(history);
      if (broken.length > 0) throw new Error(broken.join("\n"));
      add("steps", plan.steps.length);
      for (const name of EXPECTED[theme]) add(name, COUNTS[name](history));
    });
    const endOnFailure = !!process.env.SIM_NO_SHRINK;
    await fc.assert(property, { numRuns: HISTORIES, seed: SEED, path: PATH, endOnFailure }).catch((error: Error) => {
      // The fault comes first, ahead of the seed and the plan.
      throw new Error(`${(error.cause as Error).message}\n${error.message}`, { cause: error.cause });
    });
    console.info(theme, totals);
    for (const [name, total] of Object.entries(totals)) expect(total, name).toBeGreaterThan(HISTORIES / 2);
  },
);
