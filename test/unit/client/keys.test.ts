import { expect, it } from "vitest";
import { KeyReader } from "../../../src/cli/attach/keys.ts";

function read(...chunks: string[]): string {
  const reader = new KeyReader("\x1d");
  const events = chunks.flatMap((chunk) => reader.read(Buffer.from(chunk)));
  return events.map((event) => (event.kind === "data" ? String(event.bytes) : `<${event.key}>`)).join("");
}

it.each([
  ["text and keys", ["é😀\x1b[A\x03\x1b", "\r"], "é😀\x1b[A\x03\x1b\r"],
  ["a command among text", ["ab\x1dtcd"], "ab<t>cd"],
  ["a command across reads", ["\x1d", "d"], "<d>"],
  ["the prefix twice", ["\x1d\x1dd"], "\x1dd"],
  ["the kitty encoding, with Num Lock on", ["\x1b[93;133u", "\x1b[100u"], "<d>"],
  ["a key's release between the two", ["\x1b[93;5u\x1b[93;5:3u", "d"], "\x1b[93;5:3u<d>"],
  ["modifyOtherKeys", ["\x1b[27;5;93~d"], "<d>"],
  ["the prefix inside a paste", ["\x1b[200~a\x1dd", "\x1b[201~\x1dd"], "\x1b[200~a\x1dd\x1b[201~<d>"],
])("reads %s", (_, chunks, expected) => {
  expect(read(...chunks)).toBe(expected);
});
