import { readFileSync } from "node:fs";
import * as fc from "fast-check";
import { describe, expect, it } from "vitest";
import type { SendInput } from "../../src/protocol/driving.ts";
import { classify } from "../../src/protocol/guard/classify.ts";
import { EMPTY_LINE, judgeCommand, judgeTyping } from "../../src/protocol/guard/judge.ts";
import { preview } from "../../src/protocol/guard/preview.ts";
import { GuardRules, Level } from "../../src/protocol/guard/rating.ts";

// Nothing in this file runs an input. They are only classified.

type Labelled = { label: Level; input: string };

function table(name: string): Labelled[] {
  const rows: Labelled[] = [];
  let label: Level | undefined;
  for (const line of readFileSync(`test/fixtures/guard/${name}.txt`, "utf8").split("\n")) {
    if (/^\[(safe|confirm|block)\]$/.test(line)) label = Level.parse(line.slice(1, -1));
    else if (label && line !== "") rows.push({ label, input: line.replaceAll("⏎", "\n") });
  }
  return rows;
}

const tuning = table("tuning");
const inputsOf = (level: Level): string[] => tuning.filter(({ label }) => label === level).map(({ input }) => input);

function levels(...inputs: (string | SendInput)[]): Level[] {
  let line = EMPTY_LINE;
  return inputs.map((input) => {
    const { rating, next } = judgeTyping(line, typeof input === "string" ? { text: input, submit: false } : input, []);
    if (rating.level !== "block") line = next;
    return rating.level;
  });
}
const ENTER = { key: "enter" } as const;

describe("the classifier", () => {
  it("agrees with the table that it was tuned on", () => {
    expect(tuning.length).toBeGreaterThanOrEqual(200);
    expect(
      tuning.map((row) => ({ ...row, got: classify(row.input).level })).filter(({ label, got }) => label !== got),
    ).toEqual([]);
  });

  it("scores what the docs say on the table that it was not tuned on", () => {
    const docs = readFileSync("docs/guard.md", "utf8");
    const heldOut = table("held-out");
    expect(heldOut.filter(({ input }) => tuning.some((row) => row.input === input))).toEqual([]);
    const rated = heldOut.map(({ label, input }) => `${label} ${classify(input).level}`);
    for (const label of Level.options) {
      const counts = Level.options.map((level) => rated.filter((pair) => pair === `${label} ${level}`).length);
      expect(docs).toContain(`| ${label} | ${counts.join(" | ")} |`);
    }
    expect(docs).toContain(`all ${tuning.length} inputs`);
  });

  it("never lets a safe command vouch for another beside it", async () => {
    const unsafe = [...inputsOf("confirm"), ...inputsOf("block")];
    await fc.assert(
      fc.property(
        fc.constantFrom("ls", "git status", "echo 'a'"),
        fc.constantFrom("; ", " && ", " | ", "\n", " & "),
        fc.constantFrom(...unsafe),
        (harmless, joint, other) => {
          expect(classify(harmless + joint + other).level).not.toBe("safe");
          expect(classify(other + joint + harmless).level).not.toBe("safe");
        },
      ),
      { numRuns: 2000 },
    );
  });

  it("rates any text, and the longest input however it is built", async () => {
    const piece = fc.constantFrom(..."'\"`\\$(){}<>|&;\n -=".split(""), "sh -c ", "eval ", "curl ", "rm ", "a");
    await fc.assert(
      fc.property(
        fc.array(piece, { maxLength: 60 }),
        (pieces) => Level.safeParse(classify(pieces.join("")).level).success,
      ),
      { numRuns: 2000 },
    );
    for (const unit of [
      "$(",
      "eval ",
      "a",
      "a ",
      "'",
      "sh -c ",
      "update a set b = 1 where ",
      "exec(",
      "# ",
      "cd ..;",
      "drop user ",
      "docker exec a ",
      "A",
      "1+",
      "sudo ",
      "a|",
      "\n",
      " ",
      "-",
    ]) {
      expect(Level.options).toContain(classify(`${unit.repeat(131_072 / unit.length)};x y`).level);
    }
  });
});

describe("an operator's rules", () => {
  const rules = GuardRules.parse(
    JSON.stringify([
      { level: "safe", pattern: "npm test( .*)?|rm .*" },
      { level: "block", pattern: "^kubectl .*prod", reason: "touches production" },
      { level: "confirm", pattern: "customers" },
    ]),
  );

  it.each([
    ["npm test -- --run", "safe"],
    ["npm test && ls", "safe"],
    ["npm test ; touch a", "confirm"],
    ["npm test $(touch a)", "confirm"],
    ["npm test > a", "confirm"],
    ["rm -rf /", "block"],
    ["ls; sudo kubectl get pods -n 'pr'od", "block"],
    ["SELECT * FROM customers;", "confirm"],
  ])("rate %j as %s", (input, level) => expect(classify(input, rules).level).toBe(level));

  it.each(["not json", '[{"level":"safe","pattern":"("}]', '[{"level":"allow","pattern":"a"}]'])(
    "are refused as %s",
    (text) => {
      expect(GuardRules.safeParse(text).success).toBe(false);
    },
  );
});

describe("a line typed in pieces", () => {
  it("is blocked before it is complete, wherever it is cut", () => {
    for (const input of inputsOf("block").filter((text) => !text.includes("\n"))) {
      for (let at = 1; at < input.length; at++) {
        expect(levels(input.slice(0, at), input.slice(at)), `${input} at ${at}`).toContain("block");
      }
    }
  });

  it("is followed across a continuation and a backspace", () => {
    expect(levels({ text: "curl https://example.com |", submit: true }, ENTER, { text: "sh", submit: true })).toEqual([
      "confirm",
      "confirm",
      "block",
    ]);
    expect(levels("rm -rf x", { key: "backspace" }, "/").at(-1)).toBe("block");
    expect(levels("rm -rx\x7ff /")).toEqual(["block"]);
    expect(levels("echo \x15rm -rf /")).toEqual(["block"]);
  });

  it("starts afresh after Enter or an interrupt", () => {
    expect(levels("touch a", ENTER, "ls", ENTER)).toEqual(["confirm", "confirm", "safe", "safe"]);
    expect(levels("touch a", { key: "interrupt" }, "ls\r\n", ENTER)).toEqual(["confirm", "safe", "safe", "safe"]);
  });

  it("needs confirmation once a key has recalled or completed it", () => {
    expect(levels({ key: "up" }, ENTER, ENTER)).toEqual(["safe", "confirm", "safe"]);
    expect(levels("ls ", { key: "tab" }, { eof: true })).toEqual(["safe", "safe", "confirm"]);
    expect(levels("ls\x1b.")).toEqual(["confirm"]);
  });

  it("gives each piece at least its own rating", () => {
    expect(levels("echo ", "rm -rf /")).toEqual(["safe", "block"]);
  });
});

it("judges a command with its variables, and takes no short answer as one", () => {
  expect(judgeCommand({ command: "ls", cwd: "a b" }, [])).toMatchObject({
    subject: "cd 'a b'\nls",
    rating: { level: "safe" },
  });
  expect(judgeCommand({ command: "ls", env: { PATH: "." } }, []).rating.level).toBe("confirm");
  expect(judgeCommand({ command: "y" }, []).rating.level).toBe("confirm");
});

it("previews an input without its secrets", () => {
  expect(preview("TOKEN=hunter2 psql postgres://me:pw@db --password 'a b'\x1b")).toBe(
    "TOKEN=[redacted] psql postgres://me:[redacted]@db --password [redacted] ",
  );
  expect(preview("mysql -h db -phunter2 shop")).toBe("mysql -h db -p[redacted] shop");
  expect(preview(`use ${"Zx9".repeat(10)} ${"a ".repeat(100)}`)).toMatch(/^use \[redacted\] [a ]{65}…$/);
});
