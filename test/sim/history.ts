// What a simulated run leaves for the checkers: what clients did and were told, and what the processes really got.
// Every time is on the simulation's own clock, which never jumps.

export type ProcessRecord = { executionId: string; received: string; printedBytes: number; ended: boolean };

export type Answer = {
  kind: "happened" | "refused" | "unknown";
  tokenId: string;
  sentAtMs: number;
  atMs: number;
};

/** One operation id, or one keystroke. What it types is `text`, which no other types. */
export type Act = {
  kind: "start" | "claim" | "prompt" | "send" | "stop" | "key";
  /** The start whose process it is meant for. */
  executionId: string;
  text?: string;
  /** The claim that it writes under or, for a claim, each generation that it was told it had got. */
  generations: number[];
  tokenId: string;
  sentAtMs: number;
  answers: Answer[];
  /** A claim's. */
  expectedGeneration?: number;
  /** A write by someone who knew that they had no right to make it. */
  forged?: boolean;
  /** Whose keystroke it is, unless the typist has since been told that it was lost. */
  writerId?: number;
};

export type View = {
  executionId: string;
  /** A piece of output that is not what the process printed at that offset, or a jump with no repaint. */
  faults: string[];
  /** How far it has been shown the output, if it was still attached or had been told of the exit at the end. */
  finalOffset?: number;
  mostUnackedBytes: number;
  /** When it last got output, and on which token. */
  lastOutput?: { atMs: number; tokenId: string };
};

export type History = {
  processes: ProcessRecord[];
  acts: Act[];
  views: View[];
  /** From when each released generation must be useless. */
  releasedAtMs: Map<number, number>;
  /** From when each revoked token must be useless. */
  revokedAtMs: Map<string, number>;
  /** Once every fault has ended and the system has settled. */
  rest: { handlerRuns: number; commits: number; awake: boolean; unsettled: number };
};

export const newHistory = (): History => ({
  processes: [],
  acts: [],
  views: [],
  releasedAtMs: new Map(),
  revokedAtMs: new Map(),
  rest: { handlerRuns: 0, commits: 0, awake: false, unsettled: 0 },
});

const PERIOD = Buffer.from(Array.from({ length: 1009 }, (_, line) => `${String(line).padEnd(60, ".")}\r\n`).join(""));
const PATTERN = Buffer.concat(Array.from({ length: 40 }, () => PERIOD));

/** Every process prints the same text, so a piece of it can be checked against its offset. */
export function outputBetween(from: number, to: number): Buffer {
  const start = from % PERIOD.length;
  return PATTERN.subarray(start, start + to - from);
}
