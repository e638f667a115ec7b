import type { Command, Word } from "./shell-syntax.ts";

/** A command, with whatever only launches it (`sudo`, `env`, `xargs`, assignments) taken off. */
export type Invocation = {
  program: string;
  args: string[];
  /** The program's word and its arguments. */
  words: Word[];
  /** The words before it that could change what it does: wrappers, their options and assignments. */
  launchers: string[];
  command: Command;
};

export const wordSet = (words: string): ReadonlySet<string> => new Set(words.trim().split(/\s+/));

/** These change nothing of what the command after them does. */
const KEYWORDS = wordSet("if then elif else while until do ! { time");
const HARMLESS_ASSIGNMENT = /^(LANG|LC_[A-Z]+|TZ|NO_COLOR|TERM|COLUMNS)=[\w./-]*$|^(GIT_)?PAGER=cat$/;

/** Each wrapper, and its options that take a value. */
const WRAPPERS = new Map<string, RegExp | undefined>([
  ["sudo", /^-[ugChpDRTU]$/],
  ["doas", /^-[uC]$/],
  ["env", /^-[uC]$/],
  ["xargs", /^-[InPLdsEa]$/],
  ["timeout", /^-[sk]$/],
  ["nice", /^-n$/],
  ["watch", /^-n$/],
  ...[...wordSet("nohup command builtin exec setsid stdbuf ionice busybox npx bunx uvx parallel"), ...KEYWORDS].map(
    (name): [string, undefined] => [name, undefined],
  ),
]);

const nameOf = (word: Word | undefined): string => word?.text.slice(word.text.lastIndexOf("/") + 1) ?? "";

export function invocationOf(command: Command): Invocation {
  let at = 0;
  let wrapper: string | undefined;
  for (; at < command.words.length; at++) {
    const word = command.words[at] as Word;
    if (word.text === "command" && command.words[at + 1]?.text === "-v") break;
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
    launchers: command.words
      .slice(0, at)
      .map(({ text }) => text)
      .filter((text) => !KEYWORDS.has(text) && !HARMLESS_ASSIGNMENT.test(text)),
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

/** The arguments from the subcommand on. `valued` matches the options before it that take a value. */
export function fromSubcommand(args: readonly string[], valued: RegExp): string[] {
  let at = 0;
  while (args[at]?.startsWith("-")) at += valued.test(args[at] as string) ? 2 : 1;
  return args.slice(at);
}
