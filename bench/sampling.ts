import { readFileSync } from "node:fs";

export const MB = 1_000_000;

export function percentile(samples: number[], fraction: number): number {
  const value = samples.toSorted((a, b) => a - b)[Math.floor(samples.length * fraction)];
  if (value === undefined) throw new Error("There are no samples.");
  return value;
}

export const median = (samples: number[]): number => percentile(samples, 0.5);

export async function elapsedMs(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

export async function repeat<Value>(times: number, work: (index: number) => Promise<Value>): Promise<Value[]> {
  const values: Value[] = [];
  for (let index = 0; index < times; index++) values.push(await work(index));
  return values;
}

export const mapValues = <Name extends string, From, To>(
  record: Record<Name, From>,
  change: (value: From, name: Name) => To,
): Record<Name, To> =>
  Object.fromEntries(
    (Object.entries(record) as [Name, From][]).map(([name, value]) => [name, change(value, name)]),
  ) as Record<Name, To>;

export async function mapValuesInTurn<Name extends string, From, To>(
  record: Record<Name, From>,
  change: (value: From) => Promise<To>,
): Promise<Record<Name, To>> {
  const changed = {} as Record<Name, To>;
  for (const name of Object.keys(record) as Name[]) changed[name] = await change(record[name]);
  return changed;
}

/**
 * Each contender's median. They take turns in every round, so that a noisy moment costs them all alike. The warm-up
 * rounds, in which code is still being compiled, are not counted.
 */
export async function race<Name extends string, Contender>(
  contenders: Record<Name, Contender>,
  { rounds, warmUps = 1 }: { rounds: number; warmUps?: number },
  trial: (contender: Contender) => Promise<number | number[]>,
): Promise<Record<Name, number>> {
  const counted = (await repeat(warmUps + rounds, () => mapValuesInTurn(contenders, trial))).slice(warmUps);
  return mapValues(contenders, (_, name) => median(counted.flatMap((round) => round[name])));
}

export function residentMb(pid: number): number {
  const kib = /VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1];
  return (Number(kib) * 1024) / MB;
}
