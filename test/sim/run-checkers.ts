// What each guarantee means for headless runs.
import { KIB } from "../../src/protocol/limits.ts";
import {
  type Act,
  type Checker,
  describe,
  type History,
  happened,
  isCutOff,
  type Reading,
  refused,
  repeated,
  type TurnRecord,
} from "./history.ts";

/** A page ends with the batch that fills it. As SSE, its text is there twice. */
const PAGE_MAX_CHARS = 512 * KIB;

const ofKind = ({ acts }: History, kind: Act["kind"]): Act[] => acts.filter((act) => act.kind === kind);

const turnOf = ({ turns }: History, prompt: string | undefined): TurnRecord | undefined =>
  turns.find((turn) => turn.prompt === prompt);

const details = ({ events }: Reading, wanted: string): (string | undefined)[] =>
  events.flatMap(({ type, detail }) => (type === wanted ? [detail] : []));

const textsOf = (reading: Reading): (string | undefined)[] => details(reading, "message.part.updated");

/** What a run's readers were told, in events of one type. */
const told = ({ readings }: History, prompt: string | undefined, type: string): (string | undefined)[] =>
  readings.flatMap((reading) => (reading.prompt === prompt ? details(reading, type) : []));

const effectsOf = ({ answers }: Act): Set<string | undefined> =>
  new Set(answers.flatMap(({ kind, effect }) => (kind === "happened" ? [effect] : [])));

const questionOf = (history: History, { prompt, question }: Act): TurnRecord["questions"][number] | undefined =>
  turnOf(history, prompt)?.questions.find(({ title }) => title === question);

/** A run that was acknowledged before another was sent takes its turn first. */
export const inTurn: Checker = (history) => {
  const runs = ofKind(history, "run");
  const inOrder = history.turns.flatMap(({ prompt }) => runs.find((act) => act.prompt === prompt) ?? []);
  return inOrder.flatMap((act, index) =>
    inOrder
      .slice(index + 1)
      .filter(({ answers }) => answers.some(({ kind, atMs }) => kind === "happened" && atMs < act.sentAtMs))
      .map((overtaken) => `${describe(act)} overtook ${describe(overtaken)}`),
  );
};

export const atMostOnce: Checker = (history) => {
  const taken = ofKind(history, "run").filter((act) => happened(act) || turnOf(history, act.prompt));
  const answers = ofKind(history, "answer").filter(happened);
  return [
    ...repeated(history.turns.map(({ prompt }) => prompt)).map((prompt) => `${prompt} ran twice`),
    ...repeated(taken.map(({ executionId }) => executionId)).map((id) => `${id} was admitted for two prompts`),
    ...[...taken, ...ofKind(history, "cancel")].flatMap((act) =>
      effectsOf(act).size > 1 ? `${describe(act)} had two outcomes` : [],
    ),
    ...answers.flatMap((act) =>
      answers.some(({ question, grant }) => question === act.question && grant !== act.grant)
        ? `${describe(act)} was accepted, and so was another grant`
        : [],
    ),
  ];
};

function dishonestRun(history: History, act: Act): string | undefined {
  const { prompt } = act;
  const turn = turnOf(history, prompt);
  const [status] = told(history, prompt, "done");
  if (refused(act)) return turn && "was refused, but ran";
  if (history.readings.some((reading) => reading.prompt === prompt && reading.refusal === "EXECUTION_NOT_FOUND")) {
    return "was acknowledged, and then not found";
  }
  if (status === "completed" && turn?.end !== "completed") return `is said to have completed, but is ${turn?.end}`;
  if (status !== undefined && turn && !turn.end) return `is said to be ${status}, but still runs`;
  const interrupted = told(history, prompt, "error").includes("EXECUTION_INTERRUPTED");
  const excused = history.sidecarRestarts > 0 || history.deletion;
  return interrupted && !excused ? "is said to be interrupted, but its sidecar never stopped" : undefined;
}

function dishonestCancel(history: History, act: Act): string | undefined {
  const turn = turnOf(history, act.prompt);
  const [status = "cancelled"] = told(history, act.prompt, "done");
  if (happened(act) && turn && !turn.end) return "was acknowledged, but the run goes on";
  return effectsOf(act).has("cancelled") && status !== "cancelled" ? `met a run that ${status}` : undefined;
}

function dishonestAnswer(history: History, act: Act): string | undefined {
  const arrived = questionOf(history, act)?.got === act.grant;
  const alike = ofKind(history, "answer").filter(
    ({ question, grant }) => question === act.question && grant === act.grant,
  );
  const effects = effectsOf(act);
  if (!arrived) return effects.has("delivered") ? "is said to be delivered, but is not" : undefined;
  if (alike.every(refused)) return "was refused, but delivered";
  return effects.has("delivery_failed") || effects.has("backend_lost") ? "is said to be lost, but is not" : undefined;
}

export const honestAnswers: Checker = (history) =>
  history.acts.flatMap((act) => {
    const judge = { run: dishonestRun, cancel: dishonestCancel, answer: dishonestAnswer }[act.kind as "run"];
    const fault = judge?.(history, act);
    return fault ? `${describe(act)} ${fault}` : [];
  });

/** Whether anyone asked for this run to end. One who asks that of all runs cannot mean a later one. */
function wasAskedToEnd(history: History, run: Act): boolean {
  const atMs = turnOf(history, run.prompt)?.stoppedAtMs ?? Number.POSITIVE_INFINITY;
  const means = ({ prompt, answers }: Act): boolean =>
    prompt === undefined ? answers.every((answer) => answer.atMs >= run.sentAtMs) : prompt === run.prompt;
  return (
    (history.deletion !== undefined && history.deletion.askedAtMs <= atMs) ||
    ofKind(history, "cancel").some((act) => act.sentAtMs <= atMs && !refused(act) && means(act))
  );
}

export const exactTarget: Checker = (history) => [
  ...ofKind(history, "run").flatMap((run) => {
    const stopped = turnOf(history, run.prompt)?.stoppedAtMs !== undefined;
    const cancelled = stopped || told(history, run.prompt, "done").includes("cancelled");
    return cancelled && !wasAskedToEnd(history, run) ? `${describe(run)} was cancelled, and nobody asked` : [];
  }),
  ...history.turns
    .flatMap(({ questions }) => questions)
    .filter(({ got }) => got !== undefined && got !== "nothing")
    .filter(({ title, got }) => !history.acts.some(({ question, grant }) => question === title && grant === got))
    .map(({ title, got }) => `${title} got ${got}, which nobody gave it`),
  ...history.readings.flatMap((reading) =>
    textsOf(reading).every((text) => text?.startsWith(reading.prompt))
      ? []
      : `a reader of ${reading.prompt} was given another run's text`,
  ),
];

function gapIn(history: History, reading: Reading): string | undefined {
  const { prompt, since, events, open } = reading;
  if (events.some(({ id }, index) => id !== since + index + 1)) return `got the ids ${events.map(({ id }) => id)}`;
  const differs = (other: Reading): boolean =>
    other.prompt === prompt &&
    events.some(({ id, type, detail }) => {
      const same = other.events.find((event) => event.id === id);
      return same && (same.type !== type || same.detail !== detail);
    });
  if (history.readings.some(differs)) return "got another event than a second reader, under the same id";
  if (events.some(({ id, type }) => (id === 1) !== (type === "execution.started"))) return "got no single receipt";

  const said = turnOf(history, prompt)?.said.map(({ text }) => text) ?? [];
  const texts = textsOf(reading).filter((text) => text?.startsWith(prompt));
  const from = since === 0 ? 0 : said.indexOf(texts[0] as string);
  if (texts.some((text, index) => text !== said[from + index])) return "missed or repeated some of the text";
  const hasAll = open || details(reading, "done").includes("completed");
  return hasAll && from >= 0 && from + texts.length < said.length ? "never got the end of the text" : undefined;
}

export const noSilentGaps: Checker = (history) =>
  history.readings.flatMap((reading) => {
    const gap = gapIn(history, reading);
    return gap ? `a reader of ${reading.prompt} from ${reading.since} ${gap}` : [];
  });

export const leastAuthority: Checker = (history) =>
  history.readings.flatMap((reading) => {
    const last = turnOf(history, reading.prompt)?.said.find(({ text }) => text === textsOf(reading).at(-1));
    const late = last && isCutOff(history, reading.tokenId, last.atMs);
    return late ? `a reader of ${reading.prompt} got text on a revoked token` : [];
  });

/** Nothing waits for ever, but for an agent that is still at work. */
export const bounded: Checker = (history) => {
  const working = history.turns.some(({ end }) => !end);
  return [
    ...history.readings.flatMap(({ prompt, mostPageChars, open }) => [
      ...(mostPageChars > PAGE_MAX_CHARS ? [`a reader of ${prompt} was sent ${mostPageChars} characters at once`] : []),
      ...(open && (!working || turnOf(history, prompt)?.end) ? [`a reader of ${prompt} waits for ever`] : []),
    ]),
    ...ofKind(history, "answer").flatMap((act) =>
      happened(act) && !turnOf(history, act.prompt)?.end && questionOf(history, act)?.got === undefined
        ? `${describe(act)} was accepted, and the agent waits for ever`
        : [],
    ),
  ];
};
