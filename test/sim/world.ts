import * as fc from "fast-check";
import { vi } from "vitest";
import { MINUTE_MS, SECOND_MS } from "../../src/protocol/limits.ts";
import { Client } from "./client.ts";
import { OWNER } from "./gateway.ts";
import type { History } from "./history.ts";
import { Machine } from "./machine.ts";
import { type Move, type Person, THEMES, type Theme, type World } from "./moves.ts";
import { Operator } from "./operator.ts";
import { Reader } from "./reader.ts";
import { admittedRuns, RunClient } from "./run-client.ts";
import { Scene } from "./scene.ts";
import { TerminalClient } from "./terminal-client.ts";

// The clock stands behind the global timers only.
vi.mock("node:timers/promises", () => ({ setImmediate: () => new Promise((resolve) => setImmediate(resolve)) }));

const PEOPLE = 4;
const SETTLE_MS = 2 * MINUTE_MS;
const RETRY_MS = 30 * SECOND_MS;
// A sidecar hangs up five minutes after its last word about an ended process, which is not yet rest.
const HANG_UP_MS = 6 * MINUTE_MS;
const REST_MS = MINUTE_MS;

export type Plan = {
  theme: Theme;
  seed: number;
  faultRate: number;
  hibernatesEagerly: boolean;
  /** Nothing has asked for the session yet when the faults begin. */
  cold: boolean;
  /** A `person` past the last stands for whoever got the newest claim, so that writes often succeed. */
  steps: { move: string; person: number; choice: number; thenWaitMs: number }[];
};

export function plans(theme: Theme): fc.Arbitrary<Plan> {
  const names = Object.entries(THEMES[theme].moves).flatMap(([name, { weight }]) => Array<string>(weight).fill(name));
  const step = fc.record({
    move: fc.noBias(fc.constantFrom(...names)),
    person: fc.noBias(fc.nat(3 * PEOPLE)),
    choice: fc.nat(2000),
    thenWaitMs: fc.constantFrom(0, 1, 5, 20, 20, 100, 100, 400, 3000),
  });
  return fc.record({
    theme: fc.constant(theme),
    seed: fc.noShrink(fc.integer()),
    faultRate: fc.constantFrom(0, 0.02, 0.1),
    hibernatesEagerly: fc.boolean(),
    cold: fc.constantFrom(false, false, false, true),
    steps: fc.array(step, { maxLength: 120, size: "max" }),
  });
}

const generationOf = ({ terminals }: Person): number => terminals.held?.control.generation ?? 0;

/** Only the end of a process may leave the outcome of a write to it unknown for good. */
const stillUnknown = ({ acts, processes }: History): number =>
  acts.filter(({ executionId, prompt, answers }) => {
    const last = answers.at(-1);
    if (last?.kind !== "unknown" || last.effect === "EXPIRED") return false;
    return prompt !== undefined || processes.some((process) => process.executionId === executionId && !process.ended);
  }).length;

async function build(scene: Scene): Promise<World> {
  const operator = new Operator(scene);
  const people = Array.from({ length: PEOPLE }, (_, index) => {
    const client = new Client(scene, operator, `client-${index}`);
    return { client, terminals: new TerminalClient(client), runs: new RunClient(client) };
  });
  let machine!: Machine;
  operator.create((sidecarToken) => {
    machine = new Machine(scene, sidecarToken);
    for (const { client } of people) client.mint();
  });
  await scene.clock.advance(SECOND_MS);
  return { scene, operator, machine, people };
}

async function play(world: World, theme: Theme, { move, person, choice, thenWaitMs }: Plan["steps"][0]): Promise<void> {
  const { scene, people } = world;
  const moves: Record<string, Move> = THEMES[theme].moves;
  const newestHolder = people.reduce((newest, each) => (generationOf(each) > generationOf(newest) ? each : newest));
  scene.clock.after(0, () => moves[move]?.play(world, people[person] ?? newestHolder, choice));
  await scene.clock.advance(thenWaitMs);
}

/** Ends every fault, retries what is unknown, reads every run once more, and watches the Session at rest. */
async function settle({ scene, operator, machine, people }: World): Promise<void> {
  const { clock, network, gateway, history } = scene;
  const { session, sandbox } = gateway;
  network.faultRate = 0;
  session.doom = sandbox.doom = undefined;
  for (const { viewer } of people) if (viewer) Object.assign(viewer, { drawing: true }).draw();
  await clock.advance(SETTLE_MS);
  for (const { client } of people) client.repeatUnknown();
  await clock.advance(RETRY_MS);
  for (const run of admittedRuns(scene)) new Reader(scene, OWNER, run, 0);
  await clock.advance(HANG_UP_MS);
  const before = { handlerRuns: session.handlerRuns, commits: session.disk.commits };
  await clock.advance(REST_MS);
  for (const { viewer } of people) viewer?.finish();
  history.rest = {
    handlerRuns: session.handlerRuns - before.handlerRuns,
    commits: session.disk.commits - before.commits,
    awake: session.awake,
    unsettled: gateway.openRequests + Number(machine.owesOutcomes) + stillUnknown(history),
    stored: !session.disk.isEmpty,
  };
  operator.list((listedAsRunning) => Object.assign(history.rest, { listedAsRunning }));
  await clock.advance(SECOND_MS);
}

/** Plays a plan on the real Session and Sandbox objects and the sidecar's real session code. */
export async function simulate(plan: Plan): Promise<History> {
  const { theme, faultRate, hibernatesEagerly, cold, steps } = plan;
  using scene = new Scene(plan.seed);
  const world = await build(scene);
  if (!cold) await play(world, theme, { move: THEMES[theme].opening, person: 0, choice: 0, thenWaitMs: SECOND_MS });
  scene.network.faultRate = faultRate;
  for (const host of [scene.gateway.session, scene.gateway.sandbox]) host.hibernatesEagerly = hibernatesEagerly;
  for (const step of steps) await play(world, theme, step);
  await settle(world);
  return scene.history;
}
