import * as fc from "fast-check";
import { HOUR_MS, MIB, MINUTE_MS, SECOND_MS } from "../../src/protocol/limits.ts";
import { Client, type Scene } from "./client.ts";
import { Clock } from "./clock.ts";
import { type History, newHistory } from "./history.ts";
import { Machine } from "./machine.ts";
import { Network } from "./network.ts";
import { ObjectHost } from "./object-host.ts";
import { SandboxModel } from "./sandbox-model.ts";
import { Viewer } from "./viewer.ts";

const CLIENTS = 4;
const SETTLE_MS = 2 * MINUTE_MS;
// A sidecar hangs up five minutes after its last word about an ended process, which is not yet rest.
const HANG_UP_MS = 6 * MINUTE_MS;
const REST_MS = MINUTE_MS;

type World = Scene & { sandbox: SandboxModel; machine: Machine; clients: Client[]; viewers: Map<Client, Viewer> };
type Move = { weight: number; play(world: World, client: Client, choice: number): void };

const move = (weight: number, play: Move["play"]): Move => ({ weight, play });

const MOVES = {
  start: move(45, ({ targets }, client, choice) =>
    client.start(`run-${Math.max(0, targets.length - (choice % 4 === 3 ? 1 : 0))}`),
  ),
  claim: move(50, ({ clients }, _, choice) =>
    clients[choice % CLIENTS]?.claim(choice % 5 === 0 ? 1 + (choice % 7) : undefined),
  ),
  prompt: move(80, (_, client) => client.write("prompt")),
  send: move(40, (_, client) => client.write("send")),
  forge: move(10, (_, client) => client.write("prompt", true)),
  repeat: move(60, (_, client, choice) => client.repeat(choice)),
  release: move(6, (_, client) => client.release()),
  stop: move(4, (_, client) => client.write("stop")),
  terminate: move(2, (_, client) => client.terminate()),
  attach: move(60, (world, client) => {
    const target = world.targets.at(-1);
    world.viewers.get(client)?.socket?.close(1000);
    if (target) world.viewers.set(client, new Viewer(world, client, target));
  }),
  take: move(30, ({ viewers }, client) => viewers.get(client)?.take()),
  type: move(120, ({ viewers }, client) => viewers.get(client)?.type()),
  stopDrawing: move(8, ({ viewers }, client) => Object.assign(viewers.get(client) ?? {}, { drawing: false })),
  revoke: move(4, ({ sandbox, history, clock, host }, { caller: { token } }) =>
    // A replaced copy keeps its sockets until the runtime ends it, and no policy reaches it.
    sandbox.revoke(token.id, () => history.revokedAtMs.set(token.id, Math.max(clock.nowMs, host.replacedUntilMs))),
  ),
  mint: move(12, (_, client) => client.mint()),

  print: move(60, ({ machine }, _, choice) => machine.act((program) => program.print(1 + choice))),
  flood: move(1, ({ machine }, _, choice) => machine.act((program) => program.print((1 + (choice % 5)) * MIB))),
  stopReading: move(10, ({ machine, clock }, _, choice) =>
    machine.act((program) => Object.assign(program, { blockedUntilMs: clock.nowMs + 3 * choice })),
  ),
  exit: move(3, ({ machine }) => machine.act((program) => program.end({ exitCode: 0 }))),

  cutLink: move(20, ({ machine }) => machine.link?.cut()),
  blackholeLink: move(3, ({ machine }) => machine.link?.blackhole()),
  cutViewer: move(15, ({ viewers }, client) => viewers.get(client)?.socket?.cut()),
  hibernate: move(30, ({ host }) => host.hibernate()),
  crash: move(10, ({ host }) => host.crash()),
  crashInWrite: move(15, ({ host }, _, choice) => Object.assign(host, { doom: choice % 2 ? "COMMIT" : "ROLLBACK" })),
  secondCopy: move(8, ({ host }, _, choice) => host.replace(3 * choice)),
  restartSidecar: move(4, ({ machine }) => machine.restart()),
  clockJump: move(5, ({ clock, host }, _, choice) => {
    clock.skewMs += [-20 * SECOND_MS, 20 * SECOND_MS, 13 * HOUR_MS][choice % 3] as number;
    host.schedule();
  }),
};

const MOVE_NAMES = Object.entries(MOVES).flatMap(([name, { weight }]) =>
  Array<keyof typeof MOVES>(weight).fill(name as never),
);

export const plans = fc.record({
  seed: fc.noShrink(fc.integer()),
  faultRate: fc.constantFrom(0, 0.02, 0.1),
  hibernatesEagerly: fc.boolean(),
  steps: fc.array(
    fc.record({
      move: fc.noBias(fc.constantFrom(...MOVE_NAMES)),
      /** A number past the last client stands for whoever got the newest claim, so that writes often succeed. */
      client: fc.noBias(fc.nat(3 * CLIENTS)),
      choice: fc.nat(2000),
      thenWaitMs: fc.constantFrom(0, 1, 5, 20, 20, 100, 100, 400, 3000),
    }),
    { maxLength: 120, size: "max" },
  ),
});
export type Plan = typeof plans extends fc.Arbitrary<infer Value> ? Value : never;

const newestHolder = (clients: Client[]): Client =>
  clients.reduce((newest, client) =>
    (client.held?.control.generation ?? 0) > (newest.held?.control.generation ?? 0) ? client : newest,
  );

/** Only the end of a process may leave the outcome of a write to it unknown for good. */
const stillUnknown = ({ acts, processes }: History): number =>
  acts.filter(
    ({ executionId, answers }) =>
      answers.at(-1)?.kind === "unknown" &&
      processes.some((process) => process.executionId === executionId && !process.ended),
  ).length;

/** Plays a plan on the real Session object and the sidecar's real session code, then heals every fault and lets it rest. */
export async function simulate(plan: Plan): Promise<History> {
  const clock = new Clock(plan.seed);
  using _installed = clock.install();
  const history = newHistory();
  const network = new Network(clock, 0);
  const host = new ObjectHost(clock, network);
  const sandbox = new SandboxModel(clock, network, host);
  const machine = new Machine(clock, network, host, sandbox, history);
  const world: World = {
    clock,
    network,
    host,
    history,
    sandbox,
    machine,
    clients: [],
    targets: [],
    viewers: new Map(),
    openCalls: 0,
  };
  const { clients } = world;
  for (let index = 0; index < CLIENTS; index++) clients.push(new Client(world, `client-${index}`));

  machine.restart();
  clients[0]?.start("run-0");
  await clock.advance(SECOND_MS);
  network.faultRate = plan.faultRate;
  host.hibernatesEagerly = plan.hibernatesEagerly;
  for (const { move: name, client, choice, thenWaitMs } of plan.steps) {
    MOVES[name].play(world, clients[client] ?? newestHolder(clients), choice);
    await clock.advance(thenWaitMs);
  }

  network.faultRate = 0;
  host.doom = undefined;
  for (const viewer of world.viewers.values()) Object.assign(viewer, { drawing: true }).draw();
  await clock.advance(SETTLE_MS);
  for (const client of clients) client.repeatUnknown();
  await clock.advance(HANG_UP_MS);
  const before = { handlerRuns: host.handlerRuns, commits: host.disk.commits };
  await clock.advance(REST_MS);
  for (const viewer of world.viewers.values()) viewer.finish();
  history.rest = {
    handlerRuns: host.handlerRuns - before.handlerRuns,
    commits: host.disk.commits - before.commits,
    awake: host.awake,
    unsettled: world.openCalls + Number(machine.owesOutcomes) + stillUnknown(history),
  };
  host.disk.close();
  return history;
}
