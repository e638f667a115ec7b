import { afterAll, beforeAll, it } from "vitest";
import { Key } from "../../src/protocol/driving.ts";
import { type Stack, startStack } from "../support/stack.ts";
import { sandboxOf, watch } from "./sidecar/support.ts";

let stack: Stack;
beforeAll(async () => {
  stack = await startStack();
});
afterAll(() => stack[Symbol.asyncDispose]());

it.each([
  ["normal", "l", "["],
  ["application", "h", "O"],
])("sends every named key as a keyboard does, with %s cursor keys", async (_, mode, introducer) => {
  const expected: Record<Key, string> = {
    interrupt: "^C",
    suspend: "^Z",
    eof: "^D",
    escape: "^[",
    tab: "^I",
    backspace: "^?",
    enter: "^M",
    up: `^[${introducer}A`,
    down: `^[${introducer}B`,
    right: `^[${introducer}C`,
    left: `^[${introducer}D`,
  };
  const terminal = sandboxOf(stack).terminal();
  using watched = await watch(terminal, { command: `stty raw -echo; printf '\\033[?1${mode}listening'; cat -vt` });
  await watched.shows("listening");
  for (const key of Key.options) await terminal.send({ key, until: "\\^" });
  await watched.shows(`listening${Key.options.map((key) => expected[key]).join("")}`);
});
