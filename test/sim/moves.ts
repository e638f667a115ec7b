import { HOUR_MS, MIB, SECOND_MS } from "../../src/protocol/limits.ts";
import type { Client } from "./client.ts";
import type { Machine } from "./machine.ts";
import type { ObjectHost } from "./object-host.ts";
import type { Operator } from "./operator.ts";
import type { RunClient } from "./run-client.ts";
import { recent, type Scene } from "./scene.ts";
import type { TerminalClient } from "./terminal-client.ts";
import { Viewer, type Wish } from "./viewer.ts";

export type Person = { client: Client; terminals: TerminalClient; runs: RunClient; viewer?: Viewer };
export type World = { scene: Scene; operator: Operator; machine: Machine; people: Person[] };
export type Move = { weight: number; play(world: World, person: Person, choice: number): unknown };

const move = (weight: number, play: Move["play"]): Move => ({ weight, play });
const rarely = ({ play }: Move): Move => move(5, play);

function attach(person: Person, wish: Wish): void {
  person.viewer?.socket?.close(1000);
  person.viewer = new Viewer(person.terminals, wish);
}

/** The Session, or one time in three the Sandbox. */
const hostOf = ({ scene: { gateway } }: World, choice: number): ObjectHost =>
  choice % 3 === 2 ? gateway.sandbox : gateway.session;

const EVERYWHERE = {
  repeat: move(60, (_, { client }, choice) => client.repeat(choice)),
  mint: move(16, (_, { client }) => client.mint()),
  revoke: move(5, ({ operator }, { client }, choice) =>
    operator.revoke((["token", "subject", "subject", "all"] as const)[choice % 4] ?? "token", client.caller.token),
  ),
  deleteSandbox: move(1, ({ operator }) => operator.remove()),
  erase: move(2, (_, { runs }) => runs.erase()),

  cutLink: move(20, ({ machine }) => machine.links.session?.cut()),
  cutSandboxLink: move(6, ({ machine }) => machine.links.sandbox?.cut()),
  blackholeLink: move(4, ({ machine }, _, choice) =>
    machine.links[choice % 4 === 3 ? "sandbox" : "session"]?.blackhole(),
  ),
  hibernate: move(40, (world, _, choice) => hostOf(world, choice).hibernate()),
  crash: move(14, (world, _, choice) => hostOf(world, choice).crash()),
  crashInWrite: move(20, (world, _, choice) =>
    Object.assign(hostOf(world, choice), { doom: choice % 2 ? "COMMIT" : "ROLLBACK" }),
  ),
  secondCopy: move(11, (world, _, choice) => hostOf(world, choice).replace(3 * choice)),
  restartSidecar: move(4, ({ machine }) => machine.restart()),
  clockJump: move(5, ({ scene: { clock, gateway } }, _, choice) => {
    clock.skewMs += [-20 * SECOND_MS, 20 * SECOND_MS, 12.5 * HOUR_MS][choice % 3] as number;
    for (const host of [gateway.session, gateway.sandbox]) host.schedule();
  }),
};

const ON_A_TERMINAL = {
  type: move(120, (_, { viewer }) => viewer?.type()),
  stopDrawing: move(8, (_, { viewer }) => Object.assign(viewer ?? {}, { drawing: false })),
  cutViewer: move(15, (_, { viewer }) => viewer?.socket?.cut()),
  print: move(60, ({ machine }, _, choice) => machine.program((program) => program.print(1 + choice))),
  flood: move(1, ({ machine }, _, choice) => machine.program((program) => program.print((1 + (choice % 5)) * MIB))),
  stopReading: move(10, ({ machine, scene }, _, choice) =>
    machine.program((program) => Object.assign(program, { blockedUntilMs: scene.clock.nowMs + 3 * choice })),
  ),
  exit: move(3, ({ machine }) => machine.program((program) => program.end({ exitCode: 0 }))),
};

const INTERACTIVE = {
  start: move(45, ({ scene }, { terminals }, choice) =>
    terminals.start(`start-${Math.max(0, scene.targets.length - (choice % 4 === 3 ? 1 : 0))}`),
  ),
  claim: move(50, ({ people }, _, choice) =>
    people[choice % people.length]?.terminals.claim(choice % 5 === 0 ? 1 + (choice % 7) : undefined),
  ),
  prompt: move(80, (_, { terminals }) => terminals.write("prompt")),
  send: move(40, (_, { terminals }) => terminals.write("send")),
  forge: move(10, (_, { terminals }) => terminals.write("prompt", true)),
  release: move(6, (_, { terminals }) => terminals.release()),
  stop: move(4, (_, { terminals }) => terminals.write("stop")),
  terminate: move(2, (_, { terminals }) => terminals.terminate()),
  attach: move(60, ({ scene }, person) => {
    const incarnationId = scene.targets.at(-1)?.incarnationId;
    if (incarnationId) attach(person, { incarnationId, observe: true });
  }),
  take: move(30, (_, { viewer }) => viewer?.take()),
};

const PLAIN = {
  createPlain: move(20, (_, { terminals }) => terminals.createPlain()),
  openPlain: move(60, (_, person, choice) =>
    attach(person, { observe: false, detachTimeoutMs: choice % 3 === 2 ? 2 * SECOND_MS : undefined }),
  ),
  openAndCut: move(10, ({ scene }, person, choice) => {
    attach(person, { observe: false });
    scene.clock.after(20 + (choice % 60), () => person.viewer?.socket?.cut());
  }),
  rejoinPlain: move(30, ({ scene }, person, choice) => {
    const incarnationId = recent(scene.plainIds, choice);
    if (incarnationId) attach(person, { incarnationId, observe: choice % 3 === 2 });
  }),
  sendPlain: move(70, (_, { terminals }, choice) => terminals.sendPlain(choice)),
  input: move(50, (_, { terminals }) => terminals.input()),
  closePlain: move(12, (_, { terminals }) => terminals.closePlain()),
};

const HEADLESS = {
  run: move(80, (_, { runs }, choice) => runs.run({ attached: choice % 5 === 4, byTurn: choice % 3 === 2 })),
  rivalRun: move(15, ({ scene }, { runs }, choice) => {
    const earlier = scene.history.acts.filter(({ kind }) => kind === "run");
    runs.run({ rival: recent(earlier, choice) });
  }),
  follow: move(35, (_, { runs }, choice) => runs.follow(choice)),
  leave: move(15, (_, { runs }, choice) => recent(runs.readers, choice)?.leave()),
  cutReader: move(25, (_, { runs }, choice) => recent(runs.readers, choice)?.cut()),
  cancel: move(30, ({ scene }, { runs }, choice) => runs.cancel(recent(scene.runs, choice))),
  interrupt: move(5, (_, { runs }) => runs.interrupt()),
  answer: move(70, (_, { runs }, choice) => runs.answer(choice)),
  say: move(90, ({ machine }) => machine.agent((agent) => agent.say())),
  ramble: move(2, ({ machine }, _, choice) => machine.agent((agent) => agent.say(400 * choice))),
  ask: move(50, ({ machine }) => machine.agent((agent) => agent.ask())),
  withdraw: move(8, ({ machine }) => machine.agent((agent) => agent.withdraw())),
  finish: move(35, ({ machine }, _, choice) =>
    machine.agent((agent) => agent.finish(choice % 5 === 4 ? "failed" : "completed")),
  ),
};

const INTRUDERS = {
  start: rarely(INTERACTIVE.start),
  openPlain: rarely(PLAIN.openPlain),
  input: rarely(PLAIN.input),
  run: rarely(HEADLESS.run),
  finish: rarely(HEADLESS.finish),
  exit: rarely(ON_A_TERMINAL.exit),
};

const UNUSED = {
  create: move(3, (_, { runs }) => runs.ask("createSession")),
  read: move(400, (_, { runs }) => runs.ask("openQuestions")),
  mint: move(200, EVERYWHERE.mint.play),
  revoke: move(200, EVERYWHERE.revoke.play),
  deleteSandbox: move(8, EVERYWHERE.deleteSandbox.play),
};

/** A history is mostly about one thing that a session can hold, or about one that holds nothing. `opening` is first. */
export const THEMES = {
  interactive: { opening: "start", moves: { ...INTRUDERS, ...EVERYWHERE, ...ON_A_TERMINAL, ...INTERACTIVE } },
  plain: { opening: "openPlain", moves: { ...INTRUDERS, ...EVERYWHERE, ...ON_A_TERMINAL, ...PLAIN } },
  headless: { opening: "run", moves: { ...INTRUDERS, ...EVERYWHERE, ...HEADLESS } },
  unused: { opening: "create", moves: { ...INTRUDERS, ...EVERYWHERE, ...UNUSED } },
} satisfies Record<string, { opening: string; moves: Record<string, Move> }>;

export type Theme = keyof typeof THEMES;
