import { expect } from "vitest";
import { CHECKERS } from "../../sim/checkers.ts";
import { type History, newHistory } from "../../sim/history.ts";
import type { Stage } from "./stage.ts";

const { oneWriter, atMostOnce, honestAnswers, exactTarget } = CHECKERS;

export function historyOf({ site, acts }: Stage): History {
  const alive = site.alive();
  const started = new Set(acts.flatMap(({ kind, executionId }) => (kind === "start" ? executionId : [])));
  const processes = site.launches().flatMap(({ executionId }) => {
    if (!started.has(executionId)) return [];
    const received = site.received(executionId);
    return { executionId, received, printedBytes: received.length, ended: !alive.has(executionId) };
  });
  return { ...newHistory(), acts, processes };
}

/** Waits for what is still under way once the faults have ended, and gives every broken promise. */
export async function judge(stage: Stage): Promise<string[]> {
  const { site, typists } = stage;
  for (const { connection, executionId, stretches } of typists) {
    const caughtUp = (): boolean => {
      if (["connecting", "offline"].includes(connection.state)) return false;
      return connection.state === "closed" || connection.state === "exited" || !site.alive().has(executionId)
        ? true
        : site.received(executionId).endsWith(stretches.at(-1) as string);
    };
    await expect.poll(caughtUp, { message: `a viewer of ${executionId} to catch up` }).toBe(true);
    expect(["failed", "revoked"], String(connection.status.error)).not.toContain(connection.state);
  }
  const runFaults = await judgeRuns(stage);
  await site.drained();
  const history = historyOf(stage);
  return [
    ...stage.faults,
    ...[oneWriter, atMostOnce, honestAnswers, exactTarget].flatMap((check) => check(history)),
    ...unaskedEnds(stage, history),
    ...judgeTypists(stage),
    ...runFaults,
  ];
}

const unaskedEnds = ({ site }: Stage, { processes, acts }: History): string[] =>
  processes.flatMap(({ executionId, ended }) => {
    const stops = acts.filter((act) => act.kind === "stop" && act.executionId === executionId);
    const asked = stops.some(({ answers }) => answers.some(({ kind }) => kind !== "refused"));
    return ended && !asked && !site.orphaned.has(executionId) ? `${executionId} ended, and nobody stopped it` : [];
  });

const judgeTypists = ({ site, typists }: Stage): string[] =>
  typists.flatMap(({ executionId, stretches, typed }) => {
    // A witness prints exactly what it receives.
    const received = site.received(executionId);
    const faults = stretches.flatMap((stretch) =>
      received.includes(stretch) ? [] : `a viewer of ${executionId} was shown ${JSON.stringify(stretch)}`,
    );
    for (const lines of typed.values()) {
      // A fence or an exit may take the end of what was typed, but never the middle.
      const places = [...lines].map((line) => received.indexOf(line));
      const arrived = places.slice(0, places.findLastIndex((place) => place >= 0) + 1);
      if (arrived.some((place, index) => place <= (arrived[index - 1] ?? -1))) {
        faults.push(`${JSON.stringify([...lines])} reached ${executionId} with a gap or out of order`);
      }
    }
    return faults;
  });

async function judgeRuns({ site, runs }: Stage): Promise<string[]> {
  const faults: string[] = [];
  for (const { id, handle, refused, cancelled } of runs) {
    const result = await handle?.result();
    const times = site.runs().filter((ran) => ran === id).length;
    if (times > (refused ? 0 : 1)) faults.push(`${id} ran ${times} times; refused: ${refused}`);
    if (!result) continue;
    const explained =
      result.status === "completed"
        ? times === 1 && result.finalText === `${id}\n`
        : result.status === "cancelled"
          ? cancelled
          : result.error?.code === "EXECUTION_INTERRUPTED" && site.kills > 0;
    if (!explained) faults.push(`${id} ran ${times} times and ended as ${JSON.stringify(result)}`);
  }
  return faults;
}
