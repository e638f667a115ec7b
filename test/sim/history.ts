// What a simulated run leaves for the checkers: what clients did and were told, and what the processes really got.
// Every time is on the simulation's own clock, which never jumps.

export type ProcessRecord = {
  /** A plain terminal has none, and goes by its incarnation id. */
  executionId: string;
  incarnationId?: string;
  plain?: boolean;
  /** The socket's `init` that spawned it, and the boot that it did so in. */
  spawnedBy?: string;
  received: string;
  printedBytes: number;
  ended: boolean;
};

/** What an agent really did with one prompt. No two runs have the same one. */
export type TurnRecord = {
  prompt: string;
  said: { text: string; atMs: number }[];
  /** One that has `got` neither a grant nor "nothing" is still waiting. */
  questions: { title: string; got?: string }[];
  stoppedAtMs?: number;
  end?: "completed" | "failed" | "cancelled" | "killed";
};

/** What one reader was given of a run's events, over however many streams. */
export type Reading = {
  prompt: string;
  tokenId: string;
  since: number;
  /** `detail` is the text, status, error code or question. */
  events: { id: number; type: string; detail?: string }[];
  mostPageChars: number;
  /** It was still waiting for more at the end. */
  open: boolean;
  refusal?: string;
};

/** The `executionId` of a write that names no incarnation. */
export const ANY_PLAIN = "any plain terminal";

export type Answer = {
  kind: "happened" | "refused" | "unknown";
  /** An error's code, a run's execution id, a cancel's effect, or how far an answer was delivered. */
  effect?: string;
  tokenId: string;
  sentAtMs: number;
  atMs: number;
};

/** One operation id, or one keystroke. What it types is `text`, which no other types. */
export type Act = {
  kind: "start" | "claim" | "prompt" | "send" | "stop" | "key" | "input" | "run" | "cancel" | "answer" | "read";
  /** The start whose process it is meant for. For a run, its execution id or turn id. */
  executionId: string;
  text?: string;
  /** The run that it begins, cancels or answers. A cancel with none is for all the session's runs. */
  prompt?: string;
  question?: string;
  grant?: string;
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

export const happened = (act: Act): boolean => act.answers.some(({ kind }) => kind === "happened");
export const refused = ({ answers }: Act): boolean =>
  answers.length > 0 && answers.every(({ kind }) => kind === "refused");

export const describe = ({ kind, text, question, prompt, executionId, answers }: Act): string =>
  `${kind} ${text ?? question ?? prompt ?? ""} for ${executionId} (${answers.map(({ kind, effect }) => effect ?? kind)})`;

export const repeated = <Value>(values: Value[]): Value[] =>
  values.filter((value, index) => values.indexOf(value) !== index);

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
  turns: TurnRecord[];
  /** Each process or turn that began while another was live. */
  overlaps: string[];
  sidecarRestarts: number;
  acts: Act[];
  views: View[];
  readings: Reading[];
  /** From when each released generation must be useless. */
  releasedAtMs: Map<number, number>;
  /** From when each revoked token must be useless. */
  revokedAtMs: Map<string, number>;
  deletion?: { askedAtMs: number; completeAtMs?: number };
  /** Once every fault has ended and the system has settled. */
  rest: {
    handlerRuns: number;
    commits: number;
    awake: boolean;
    unsettled: number;
    /** Whether the Session's storage holds anything. */
    stored?: boolean;
    listedAsRunning?: boolean;
  };
};

/** Gives the ways in which a history breaks one guarantee. */
export type Checker = (history: History) => string[];

/** Whether a credential must have been useless by then. */
export const isCutOff = ({ revokedAtMs, deletion }: History, tokenId: string, atMs: number): boolean =>
  [revokedAtMs.get(tokenId), deletion?.completeAtMs].some((fromMs) => fromMs !== undefined && atMs > fromMs);

export const newHistory = (): History => ({
  processes: [],
  turns: [],
  overlaps: [],
  sidecarRestarts: 0,
  acts: [],
  views: [],
  readings: [],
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
