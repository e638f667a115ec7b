import type { Command, Word } from "./shell-syntax.ts";

/** A command, with whatever only launches it (`sudo`, `env`, `xargs`, assignments) taken off. */
export type Invocation = {
  program: string;
  args: string[];
  /** The program's word and its arguments. */
  words: Word[];
  /** It was named plainly, with no path, wrapper or assignment that could change what it does. */
  direct: boolean;
  command: Command;
};

/** Each wrapper, and its options that take a value. */
const WRAPPERS = new Map<string, RegExp | undefined>([
  ["sudo", /^-[ugChpDRTU]$/],
  ["doas", /^-[uC]$/],
  ["env", /^-[uC]$/],
  ["xargs", /^-[InPLdsEa]$/],
  ["timeout", /^-[sk]$/],
  ["nice", /^-n$/],
  ["watch", /^-n$/],
  ...[
    "nohup",
    "time",
    "command",
    "builtin",
    "exec",
    "setsid",
    "stdbuf",
    "ionice",
    "busybox",
    "npx",
    "then",
    "do",
    "else",
    "if",
    "while",
    "until",
    "!",
    "{",
  ].map((name): [string, undefined] => [name, undefined]),
]);

const nameOf = (word: Word | undefined): string => word?.text.slice(word.text.lastIndexOf("/") + 1) ?? "";

export function invocationOf(command: Command): Invocation {
  let at = 0;
  let wrapper: string | undefined;
  for (; at < command.words.length; at++) {
    const word = command.words[at] as Word;
    if (WRAPPERS.has(nameOf(word))) wrapper = nameOf(word);
    else if (wrapper && WRAPPERS.get(wrapper)?.test(word.text)) at++;
    else if (!/^\w+=/.test(word.text) && !(wrapper && /^(-|\d)/.test(word.text))) break;
  }
  const words = command.words.slice(at);
  const program = nameOf(words[0]);
  return {
    program,
    args: words.slice(1).map(({ text }) => text),
    words,
    direct: at === 0 && program === words[0]?.text,
    command,
  };
}

export const operands = (args: readonly string[]): string[] => args.filter((arg) => !arg.startsWith("-"));

/** Whether one of these letters is given, alone or in a cluster, or one of these long options, in full or shortened. */
export const hasOption = (args: readonly string[], letters: string, ...long: string[]): boolean =>
  args.some((arg) => {
    if (!arg.startsWith("--")) return arg.startsWith("-") && [...letters].some((letter) => arg.includes(letter));
    const name = (arg.split("=", 1)[0] as string).slice(2);
    return name !== "" && long.some((option) => option.startsWith(name));
  });

export const wordSet = (words: string): ReadonlySet<string> => new Set(words.trim().split(/\s+/));
