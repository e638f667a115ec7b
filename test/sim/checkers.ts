import { OUTPUT_FRAME_MAX_BYTES, WINDOW_MAX_BYTES } from "../../src/protocol/limits.ts";
import {
  type Act,
  ANY_PLAIN,
  type Checker,
  describe,
  type History,
  happened,
  isCutOff,
  type ProcessRecord,
  refused,
  repeated,
} from "./history.ts";
import * as runs from "./run-checkers.ts";

const UNACKED_MAX_BYTES = 2 * (WINDOW_MAX_BYTES + OUTPUT_FRAME_MAX_BYTES);
// The runtime may send output just before it confirms a revocation, and the network may take this long over it.
const IN_FLIGHT_MAX_MS = 3100;

/** Each act whose text reached a process whole, in the order that it did. */
function deliveries({ processes, acts }: History): { act: Act; process: ProcessRecord }[] {
  const byText = new Map(acts.map((act) => [act.text, act]));
  return processes.flatMap((process) =>
    [...process.received.matchAll(/\[\w+\]/g)].map(([text]) => ({ act: byText.get(text) as Act, process })),
  );
}

const grants = ({ acts }: History): Act[] => acts.filter((act) => act.kind === "claim" && happened(act));

const oneWriter: Checker = (history) => {
  const faults = [...history.overlaps];
  let newest = 0;
  for (const { act, process } of deliveries(history)) {
    const generation = act.generations[0] as number;
    if (act.forged || (generation === undefined && !process.plain)) {
      faults.push(`${describe(act)} was written with no claim`);
    }
    if (generation === undefined) continue;
    if (generation < newest)
      faults.push(`${describe(act)} of generation ${generation} came after generation ${newest}`);
    newest = Math.max(newest, generation);
    if (act.sentAtMs > (history.releasedAtMs.get(generation) ?? Number.POSITIVE_INFINITY)) {
      faults.push(`${describe(act)} was sent after its claim was released`);
    }
    const toldAtMs = (claim: Act): number => claim.answers.find(({ kind }) => kind === "happened")?.atMs as number;
    if (
      grants(history).some((claim) => (claim.generations[0] as number) > generation && toldAtMs(claim) < act.sentAtMs)
    ) {
      faults.push(`${describe(act)} was sent after a newer claim was acknowledged`);
    }
  }
  for (const {
    generations: [granted],
    expectedGeneration,
  } of grants(history)) {
    if (expectedGeneration !== undefined && granted !== expectedGeneration + 1) {
      faults.push(`a claim that expected generation ${expectedGeneration} was given ${granted}`);
    }
  }
  for (const { received } of history.processes) {
    // A fence may cut a keystroke's text short, but the rest of it must never follow another's.
    if (!/^(\[\w+\]\r?|\[\w*(?=\[|$))*$/.test(received))
      faults.push(`writes were interleaved in ${JSON.stringify(received)}`);
  }
  return faults;
};

const atMostOnce: Checker = (history) => [
  ...repeated(deliveries(history).map(({ act }) => act)).map((act) => `${describe(act)} was delivered twice`),
  ...repeated(history.processes.map(({ executionId }) => executionId)).map((id) => `${id} was launched twice`),
  ...repeated(history.processes.flatMap(({ spawnedBy }) => spawnedBy ?? [])).map(
    (writer) => `${writer} spawned its terminal again`,
  ),
  ...repeated(grants(history).map(({ generations }) => generations[0])).map(
    (number) => `generation ${number} was granted twice`,
  ),
  ...grants(history).flatMap(({ generations }) =>
    new Set(generations).size > 1 ? `one claim got generations ${generations}` : [],
  ),
];

const isLive = ({ processes, turns }: History): boolean =>
  processes.some(({ ended }) => !ended) || turns.some(({ end }) => !end);

function dishonest({ processes }: History, act: Act): string | undefined {
  const process = processes.find(({ executionId }) => executionId === act.executionId);
  const typed = (text: string): boolean => processes.some(({ received }) => received.includes(text));
  const written = (done: boolean): boolean[] => [typed(act.text as string), done];
  const effects: Partial<Record<Act["kind"], () => boolean[]>> = {
    start: () => [!!process, !!process],
    stop: () => [false, !!process?.ended],
    prompt: () => written(typed(`${act.text}\r`)),
    send: () => written(typed(`${act.text}\r`)),
    // It is answered once it is queued, and a queue ends with its process.
    input: () => written(typed(act.text as string) || processes.some(({ ended }) => ended)),
  };
  const [began, done = true] = effects[act.kind]?.() ?? [];
  if (happened(act) && !done) return `${describe(act)} was acknowledged, but did not happen`;
  return refused(act) && began ? `${describe(act)} was refused, but happened` : undefined;
}

const honestAnswers: Checker = (history) => {
  const { listedAsRunning = isLive(history) } = history.rest;
  return [
    ...history.acts.flatMap((act) => dishonest(history, act) ?? []),
    ...(listedAsRunning === isLive(history) ? [] : [`the list wrongly says running: ${listedAsRunning}`]),
  ];
};

const exactTarget: Checker = (history) =>
  deliveries(history).flatMap(({ act, process }) =>
    [process.executionId, ANY_PLAIN].includes(act.executionId) ? [] : `${describe(act)} reached ${process.executionId}`,
  );

/** A keystroke that never arrived, unreported, although a later one of the same typist and claim did. */
function skippedKeys(history: History): string[] {
  const delivered = new Set(deliveries(history).map(({ act }) => act));
  const keys = history.acts.filter(({ writerId }) => writerId !== undefined);
  const overtaken = (key: Act, index: number): boolean =>
    keys
      .slice(index)
      .some(
        (later) =>
          delivered.has(later) && later.writerId === key.writerId && later.generations[0] === key.generations[0],
      );
  return keys
    .filter((key, index) => !delivered.has(key) && overtaken(key, index))
    .map((key) => `${describe(key)} was skipped`);
}

const noSilentGaps: Checker = (history) => [...skippedKeys(history), ...skippedOutput(history)];

const skippedOutput: Checker = ({ views, processes }) =>
  views.flatMap(({ executionId, faults, finalOffset }) => {
    const printed = processes.find((process) => process.executionId === executionId)?.printedBytes;
    const short = finalOffset !== undefined && finalOffset !== printed;
    return short ? [...faults, `a viewer of ${executionId} was left at ${finalOffset} of ${printed}`] : faults;
  });

const leastAuthority: Checker = (history) => {
  const late = (tokenId: string, atMs: number): boolean => isCutOff(history, tokenId, atMs);
  const served = history.acts.filter(({ answers }) =>
    answers.some(({ kind, tokenId, sentAtMs }) => kind === "happened" && late(tokenId, sentAtMs)),
  );
  const typed = deliveries(history).flatMap(({ act }) =>
    act.kind === "key" && late(act.tokenId, act.sentAtMs) ? act : [],
  );
  const shown = history.views.filter(
    ({ lastOutput }) => lastOutput && late(lastOutput.tokenId, lastOutput.atMs - IN_FLIGHT_MAX_MS),
  );
  return [
    ...[...served, ...typed].map((act) => `${describe(act)} was served on a revoked token`),
    ...shown.map(({ executionId }) => `a viewer of ${executionId} got output on a revoked token`),
    ...(history.deletion && isLive(history) ? ["a process outlived its sandbox"] : []),
    ...(history.deletion && history.rest.stored ? ["a session's data outlived its sandbox"] : []),
  ];
};

const bounded: Checker = ({ views, rest }) => [
  ...views.flatMap(({ mostUnackedBytes }) =>
    mostUnackedBytes > UNACKED_MAX_BYTES ? `a viewer was sent ${mostUnackedBytes} bytes ahead` : [],
  ),
  ...(rest.unsettled > 0 ? [`${rest.unsettled} operations or calls were never settled`] : []),
];

const freeWhenIdle: Checker = ({ rest: { handlerRuns, commits, awake } }) =>
  handlerRuns > 0 || commits > 0 || awake
    ? [`at rest it ran ${handlerRuns} handlers and wrote ${commits} times; awake: ${awake}`]
    : [];

const both =
  (first: Checker, second: Checker): Checker =>
  (history) => [...first(history), ...second(history)];

export const CHECKERS = {
  oneWriter: both(oneWriter, runs.inTurn),
  atMostOnce: both(atMostOnce, runs.atMostOnce),
  honestAnswers: both(honestAnswers, runs.honestAnswers),
  exactTarget: both(exactTarget, runs.exactTarget),
  noSilentGaps: both(noSilentGaps, runs.noSilentGaps),
  leastAuthority: both(leastAuthority, runs.leastAuthority),
  bounded: both(bounded, runs.bounded),
  freeWhenIdle,
};

/** Every broken promise in a history, each after the name of its checker. */
export const faultsIn = (history: History): string[] =>
  Object.entries(CHECKERS).flatMap(([name, check]) => check(history).map((fault) => `${name}: ${fault}`));

/** The names of the checkers that find a fault. */
export const objectors = (history: History): string[] =>
  Object.entries(CHECKERS).flatMap(([name, check]) => (check(history).length > 0 ? name : []));
