import { writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, it } from "vitest";
import { Baton } from "../../../src/client/index.ts";
import { MINUTE_MS } from "../../../src/protocol/limits.ts";
import { seededRandom } from "../../support/random.ts";
import { type Relay, startGateway, startRelay, tempDir } from "../../support/stack.ts";
import { tally } from "../../support/wire.ts";
import { Client, WITNESS } from "./client.ts";
import { FAULTS } from "./faults.ts";
import { historyOf, judge } from "./judge.ts";
import { Site } from "./site.ts";
import type { Stage } from "./stage.ts";

// The seed fixes each client's choices and the faults. How they interleave is up to the machine.
const SEED = Number(process.env.CHAOS_SEED ?? 1);
const OPERATIONS = Number(process.env.CHAOS_OPERATIONS ?? 640);
const FAULT_COUNT = Number(process.env.CHAOS_FAULTS ?? 8);
const CLIENTS = 20;
const SITES = 2;
const SESSIONS = 8;
const FAULT_MAX_MS = 1000;

const CONFIG = `version = 1
[harness.${WITNESS}]
executable = ${JSON.stringify(resolve("test/fixtures/witness.sh"))}
model.args = ["--name", "{value}"]`;

const title = `keeps its promises through ${OPERATIONS} operations and ${FAULT_COUNT} faults, from seed ${SEED}`;

it(title, { timeout: 2 * MINUTE_MS + FAULT_COUNT * 10_000 }, async () => {
  await using parts = new AsyncDisposableStack();
  const config = join(parts.use(await tempDir()).path, "sidecar.toml");
  writeFileSync(config, CONFIG);
  const gateway = parts.use(await startGateway({ settings: { BATON_KILL_GRACE_MS: "1000" } }));
  const relay = async (): Promise<Relay> => parts.use(await startRelay(gateway));
  const fronts = [await relay(), await relay()];
  const sites = await Promise.all(
    Array.from({ length: SITES }, async () => {
      const link = await relay();
      return new Site(await gateway.startSidecar({ via: link, args: ["--config", config] }), link);
    }),
  );
  const stages = Array.from({ length: SESSIONS }, (_, index): Stage => {
    return { site: inTurn(sites, index), sessionId: `session-${index}`, acts: [], typists: [], runs: [], faults: [] };
  });
  parts.defer(() => {
    for (const { connection } of stages.flatMap(({ typists }) => typists)) connection.close();
  });

  // Operations and faults keep step: neither may run out before the other.
  const share = OPERATIONS / (FAULT_COUNT + 1);
  const faults: string[] = [];
  let operations = 0;
  let failed = false;
  const until = async (condition: () => boolean): Promise<boolean> => {
    while (!failed && !condition()) await sleep(5);
    return !failed;
  };

  const work = async (index: number): Promise<void> => {
    const random = seededRandom(SEED * 1000 + index + 1);
    const baton = new Baton({ url: inTurn(fronts, Math.floor(index / SESSIONS)).url, apiKey: gateway.apiKey });
    const client = new Client(baton, inTurn(stages, index), random);
    const mayGo = (): boolean => operations < (faults.length + 1.5) * share || faults.length === FAULT_COUNT;
    while ((await until(mayGo)) && operations < OPERATIONS) {
      operations++;
      await client.step();
      await sleep(random() * 40);
    }
  };

  const injure = async (): Promise<void> => {
    const random = seededRandom(SEED * 1000);
    const pick = <Value>(values: Value[]): Value => inTurn(values, Math.floor(random() * values.length));
    const deck: string[] = [];
    while (faults.length < FAULT_COUNT && (await until(() => operations >= (faults.length + 1) * share))) {
      // Dealt like cards, so that even a short run meets every kind.
      if (deck.length === 0) deck.push(...Object.keys(FAULTS));
      const name = deck.splice(Math.floor(random() * deck.length), 1).join();
      faults.push(name);
      await FAULTS[name]?.({ gateway, site: pick(sites), front: pick(fronts), forMs: random() * FAULT_MAX_MS });
    }
  };

  await Promise.all([injure(), ...Array.from({ length: CLIENTS }, (_, index) => work(index))]).finally(() => {
    failed = true;
  });

  const broken = await Promise.all(stages.map(judge));
  const acts = stages.flatMap((stage) => stage.acts);
  const processes = stages.flatMap((stage) => historyOf(stage).processes);
  const delivered = tally(processes.flatMap(({ received }) => received.match(/(?<=\[)[a-z]+(?=\d+\])/g) ?? []));
  const totals = { ...delivered, launches: processes.length, runs: sites.flatMap((site) => site.runs()).length };
  const answers = tally(acts.flatMap((act) => act.answers.map(({ kind }) => `${act.kind} ${kind}`)).sort());
  console.info({ operations, faults: tally(faults), witnessed: totals, answers });
  expect(broken.flat()).toEqual([]);
  // A run in which nothing got through would break no promise.
  expect(faults).toHaveLength(FAULT_COUNT);
  for (const kind of ["prompt", "send", "key"]) expect(delivered[kind], kind).toBeGreaterThan(OPERATIONS / 100);
  expect(totals.runs).toBeGreaterThan(OPERATIONS / 100);
  expect(totals.launches).toBeGreaterThan(SESSIONS);
});

const inTurn = <Value>(values: Value[], index: number): Value => values[index % values.length] as Value;
