import { expect, it } from "vitest";
import { parseEnvFile } from "../../src/cli/fleet/env-file.ts";

it.each([
  ["a line of spaces", "A=1\n  \nB=2", { A: "1", B: "2" }],
  ["any line ends", "# keys\rA=1\r\nB=2\n\n", { A: "1", B: "2" }],
  ["comments", "  # indented\nA=1 # why\nB= # none\n#last", { A: "1", B: "" }],
  ["a # inside a value", "A=pa#ss\nB=#fff\nC='a # b' # c", { A: "pa#ss", B: "#fff", C: "a # b" }],
  ["export and spaces", "export A = one two  \n\tB=x=y", { A: "one two", B: "x=y" }],
  ["escapes in double quotes only", String.raw`A="a\n\"b\"\\n\d"${"\n"}B='a\n'`, { A: 'a\n"b"\\n\\d', B: "a\\n" }],
  ["a quoted value of several lines", 'KEY="one\r\ntwo"\r\nB=é', { KEY: "one\ntwo", B: "é" }],
  ["a dollar sign", "A=$HOME", { A: "$HOME" }],
])("reads %s", (_, text, variables) => {
  expect(parseEnvFile(text, ".env")).toEqual(variables);
});

it.each(["hunter2", "B: hunter2", 'B="hunter2', "B='hunter2' more", "=hunter2"])(
  "names the line of %j, without quoting it",
  (line) => {
    expect(() => parseEnvFile(`A=1\n\n${line}\nC=3\n`, ".env")).toThrow(/^\.env, line 3: (?!.*hunter2)/);
  },
);
