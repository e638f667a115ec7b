import { expect, it } from "vitest";
import { type CHECKERS, objectors } from "./checkers.ts";
import { type Act, type Answer, type History, newHistory, type Reading, type TurnRecord } from "./history.ts";

const TEXT = "message.part.updated";

const act = (kind: Act["kind"], outcome: Answer["kind"], effect?: string, fields: Partial<Act> = {}): Act => ({
  kind,
  executionId: "e",
  prompt: "[r1]",
  generations: [],
  tokenId: "token",
  sentAtMs: 0,
  answers: [{ kind: outcome, effect, tokenId: "token", sentAtMs: 0, atMs: 1 }],
  ...fields,
});

const run = act("run", "happened", "e");
const laterRun = act("run", "happened", "f", { executionId: "f", prompt: "[r2]", sentAtMs: 2 });
const answer = (outcome: Answer["kind"], effect?: string, grant = "deny"): Act =>
  act("answer", outcome, effect, { question: "q", grant });

const turn = (fields: Partial<TurnRecord> = {}): TurnRecord => ({
  prompt: "[r1]",
  said: ["[r1]0", "[r1]1"].map((text) => ({ text, atMs: 10 })),
  questions: [],
  end: "completed",
  ...fields,
});
const asked = (got?: string, end?: TurnRecord["end"]): TurnRecord[] => [
  turn({ questions: [{ title: "q", got }], end }),
];
const stopped = [turn({ stoppedAtMs: 10, end: "cancelled" })];

type Event = [type: string, detail?: string];

const reading = (events: Event[], fields: Partial<Reading> = {}): Reading => ({
  prompt: "[r1]",
  tokenId: "token",
  since: 0,
  events: [["execution.started"], ...events].map(([type, detail], index) => ({ id: index + 1, type, detail }) as never),
  mostPageChars: 0,
  open: false,
  ...fields,
});
const SAID: Event[] = [
  [TEXT, "[r1]0"],
  [TEXT, "[r1]1"],
];
const whole = reading([...SAID, ["done", "completed"]]);

const history = (fields: Partial<History>): History => ({ ...newHistory(), acts: [run], turns: [turn()], ...fields });
const read = (...readings: Reading[]): History => history({ readings });

const BAD: Partial<Record<keyof typeof CHECKERS, Record<string, History>>> = {
  oneWriter: {
    "a turn that overtook an earlier one": history({
      acts: [run, laterRun],
      turns: [turn({ prompt: "[r2]" }), turn()],
    }),
  },
  atMostOnce: {
    "a run that ran twice": history({ turns: [turn(), turn()] }),
    "one id admitted for two prompts": history({ acts: [run, { ...laterRun, executionId: "e" }] }),
    "one turn id with two executions": history({ acts: [{ ...run, answers: [...run.answers, ...laterRun.answers] }] }),
    "two grants for one question": history({
      acts: [run, answer("happened"), answer("happened", undefined, "allow_once")],
      turns: asked("deny"),
    }),
  },
  honestAnswers: {
    "a refused run that ran": history({ acts: [act("run", "refused")] }),
    "an admitted run that was lost": read(reading([], { refusal: "EXECUTION_NOT_FOUND" })),
    "a failure told as completed": history({ turns: [turn({ end: "failed" })], readings: [whole] }),
    "an end told of a live run": history({ turns: asked(), readings: [reading([["done", "failed"]])] }),
    "an interruption with no cause": read(reading([["error", "EXECUTION_INTERRUPTED"]])),
    "a cancel that left its run": history({ acts: [run, act("cancel", "happened")], turns: asked() }),
    "a completed run told as cancelled": { ...read(whole), acts: [run, act("cancel", "happened", "cancelled")] },
    "a lost answer told as delivered": history({
      acts: [run, answer("happened", "delivered")],
      turns: asked("nothing"),
    }),
    "a delivered answer told as lost": history({
      acts: [run, answer("happened", "backend_lost")],
      turns: asked("deny"),
    }),
    "a refused answer that was delivered": history({ acts: [run, answer("refused")], turns: asked("deny") }),
  },
  exactTarget: {
    "a run stopped by another's cancel": history({
      acts: [run, act("cancel", "happened", undefined, { prompt: "[r2]" })],
      turns: stopped,
    }),
    "a run stopped by a refused cancel": history({ acts: [run, act("cancel", "refused")], turns: stopped }),
    "a run stopped by an interrupt from before it": history({
      acts: [{ ...run, sentAtMs: 2 }, act("cancel", "happened", undefined, { prompt: undefined })],
      turns: stopped,
    }),
    "a grant that nobody gave": history({ turns: asked("allow_once") }),
    "another run's text": read(reading([[TEXT, "[r2]0"]])),
  },
  noSilentGaps: {
    "a skipped id": read({ ...whole, events: whole.events.slice(0, 2).concat({ id: 4, type: "status" }) }),
    "an event that differs on replay": read(whole, reading([["status", "started"]])),
    "a second receipt": read(reading([["execution.started"]])),
    "repeated text": read(reading([SAID[0] as Event, ...SAID])),
    "a completed run without its last text": read(reading([SAID[0] as Event, ["done", "completed"]])),
    "a waiting reader that is behind": history({ turns: asked(), readings: [reading([], { open: true })] }),
  },
  leastAuthority: {
    "text for a revoked token": { ...read(whole), revokedAtMs: new Map([["token", 5]]) },
  },
  bounded: {
    "a whole log in one page": read({ ...whole, mostPageChars: 1e6 }),
    "a reader that never hears of the end": read(reading(SAID, { open: true })),
    "an accepted answer that never comes": history({ acts: [run, answer("happened", "pending")], turns: asked() }),
  },
};

it.each(Object.entries(BAD).flatMap(([name, cases]) => Object.entries(cases).map((each) => [name, ...each] as const)))(
  "%s, and no other checker, notices %s",
  (name, _, bad) => {
    expect(objectors(bad)).toEqual([name]);
  },
);

it("finds nothing wrong with a run that was answered, read and cancelled too late", () => {
  const acts = [run, answer("happened", "delivered"), act("cancel", "happened", "not_live")];
  expect(objectors(history({ acts, turns: asked("deny", "completed"), readings: [whole] }))).toEqual([]);
});
