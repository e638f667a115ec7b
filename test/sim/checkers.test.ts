import { expect, it } from "vitest";
import { type CHECKERS, objectors } from "./checkers.ts";
import {
  type Act,
  ANY_PLAIN,
  type Answer,
  type History,
  newHistory,
  type ProcessRecord,
  type View,
} from "./history.ts";

const answer = (kind: Answer["kind"], atMs = 10): Answer => ({ kind, tokenId: "token", sentAtMs: atMs, atMs });

const act = (fields: Partial<Act>): Act => ({
  kind: "prompt",
  executionId: "a",
  text: "[p1]",
  generations: [1],
  tokenId: "token",
  sentAtMs: 0,
  answers: [],
  ...fields,
});

const view = (fields: Partial<View>): View => ({ executionId: "a", faults: [], mostUnackedBytes: 0, ...fields });

function history(received: string, acts: Act[], rest: Partial<History> = {}): History {
  return { ...newHistory(), processes: [{ executionId: "a", received, printedBytes: 5, ended: false }], acts, ...rest };
}

const claim = (generation: number): Act =>
  act({ kind: "claim", text: undefined, generations: [generation], answers: [answer("happened")] });
const second = act({ text: "[p2]", generations: [2] });
const revokedAtMs = new Map([["token", 5]]);
const { rest } = newHistory();

const plain = (fields: Partial<ProcessRecord>): ProcessRecord => ({
  executionId: "a",
  plain: true,
  received: "",
  printedBytes: 0,
  ended: false,
  ...fields,
});
const input = act({ kind: "input", executionId: ANY_PLAIN, generations: [] });
const spawned = [plain({ spawnedBy: "w" }), plain({ executionId: "b", spawnedBy: "w" })];
const deletion = { askedAtMs: 1, completeAtMs: 5 };

const BAD: [keyof typeof CHECKERS, string, History][] = [
  ["oneWriter", "an old holder's write after the new one's", history("[p2]\r[p1]\r", [act({}), second])],
  ["oneWriter", "a write sent after a newer claim", history("[p1]\r", [claim(2), act({ sentAtMs: 11 })])],
  ["oneWriter", "interleaved bytes", history("[p[p2]\r1]", [act({}), second])],
  ["oneWriter", "a write with no claim", history("[p1]\r", [act({ forged: true })])],
  [
    "oneWriter",
    "a write after a release",
    history("[p1]\r", [act({ sentAtMs: 6 })], { releasedAtMs: new Map([[1, 5]]) }),
  ],
  ["oneWriter", "a claim on the wrong generation", history("", [{ ...claim(3), expectedGeneration: 1 }])],
  [
    "noSilentGaps",
    "a skipped keystroke",
    history(
      "[k2]",
      ["[k1]", "[k2]"].map((text) => act({ kind: "key", text, writerId: 1 })),
    ),
  ],
  ["atMostOnce", "a prompt delivered twice", history("[p1]\r[p1]\r", [act({})])],
  ["atMostOnce", "a generation granted twice", history("", [claim(2), claim(2)])],
  [
    "atMostOnce",
    "a second launch",
    { ...newHistory(), processes: [...history("", []).processes, ...history("", []).processes] },
  ],
  ["honestAnswers", "an accepted prompt with no Enter", history("[p1]", [act({ answers: [answer("happened")] })])],
  ["honestAnswers", "a refused prompt that was typed", history("[p1]\r", [act({ answers: [answer("refused")] })])],
  [
    "honestAnswers",
    "a stop that left the process",
    history("", [act({ kind: "stop", answers: [answer("happened")] })]),
  ],
  ["exactTarget", "a prompt for another process", history("[p1]\r", [act({ executionId: "b" })])],
  ["noSilentGaps", "a viewer left short", history("", [], { views: [view({ finalOffset: 4 })] })],
  ["noSilentGaps", "wrong output", history("", [], { views: [view({ faults: ["wrong"] })] })],
  [
    "leastAuthority",
    "an answer to a revoked token",
    history("[p1]\r", [act({ answers: [answer("happened")] })], { revokedAtMs }),
  ],
  [
    "leastAuthority",
    "a key from a revoked token",
    history("[p1]", [act({ kind: "key", sentAtMs: 6 })], { revokedAtMs }),
  ],
  [
    "leastAuthority",
    "output to a revoked token",
    history("", [], { revokedAtMs, views: [view({ lastOutput: { atMs: 9000, tokenId: "token" } })] }),
  ],
  ["bounded", "a viewer sent too much", history("", [], { views: [view({ mostUnackedBytes: 5e6 })] })],
  ["bounded", "a call that never ends", history("", [], { rest: { ...rest, unsettled: 1 } })],
  ["freeWhenIdle", "a write at rest", history("", [], { rest: { ...rest, commits: 1 } })],
  ["freeWhenIdle", "a timer at rest", history("", [], { rest: { ...rest, awake: true } })],
  ["oneWriter", "a plain write to an interactive process", history("[p1]", [input])],
  ["oneWriter", "two things live in one session", history("", [], { overlaps: ["b began while a was live"] })],
  ["atMostOnce", "a redial that spawned again", history("", [], { processes: spawned })],
  ["atMostOnce", "input typed twice", history("", [input], { processes: [plain({ received: "[p1][p1]" })] })],
  ["honestAnswers", "accepted input that never came", history("", [{ ...input, answers: [answer("happened")] }])],
  ["honestAnswers", "a live process listed as ended", history("", [], { rest: { ...rest, listedAsRunning: false } })],
  [
    "exactTarget",
    "a send for another plain terminal",
    history("", [act({ executionId: "b", generations: [] })], { processes: [plain({ received: "[p1]" })] }),
  ],
  ["leastAuthority", "a process in a deleted sandbox", history("", [], { deletion })],
  ["leastAuthority", "data in a deleted sandbox", { ...newHistory(), deletion, rest: { ...rest, stored: true } }],
  [
    "leastAuthority",
    "an answer from a deleted sandbox",
    { ...newHistory(), deletion, acts: [{ ...claim(1), answers: [answer("happened")] }] },
  ],
];

it.each(BAD)("%s, and no other checker, notices %s", (name, _, bad) => {
  expect(objectors(bad)).toEqual([name]);
});
