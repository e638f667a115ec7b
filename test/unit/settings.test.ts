import { readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { Settings } from "../../src/protocol/settings.ts";

const ROW = /^\| `(BATON_\w+)` \| ([^ |]*) ?\| (.*?) \|/gm;
const rows = Array.from(
  readFileSync("docs/limits.md", "utf8").matchAll(ROW),
  ([, name = "", fallback = "", range = ""]) => ({
    name: name as keyof Settings,
    fallback,
    range,
  }),
);

it("documents every setting", () => {
  expect(rows.map(({ name }) => name).sort()).toEqual(Object.keys(Settings.shape).sort());
});

it.each(rows.filter(({ fallback }) => fallback !== ""))("gives $name its documented default", ({ name, fallback }) => {
  expect(String(Settings.parse({})[name])).toBe(fallback);
});

it.each(rows.filter(({ range }) => /^\d+ to \d+$/.test(range)))("holds $name to $range", ({ name, range }) => {
  const [min, max] = range.split(" to ").map(Number) as [number, number];
  const fault = (value: unknown): string | undefined =>
    Settings.safeParse({ [name]: String(value) }).error?.issues[0]?.message;
  expect([fault(min), fault(max)]).toEqual([undefined, undefined]);
  for (const value of [min - 1, max + 1, 1.5, "", "many"]) expect(fault(value)).toContain(range);
});
