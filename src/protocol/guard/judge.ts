import type { Key, SendInput } from "../driving.ts";
import { INPUT_MAX_CHARS } from "../limits.ts";
import { type CommandRequest, shellLine } from "../processes.ts";
import { classify, classifyCommand } from "./classify.ts";
import { block, confirm, type Rating, type Rule, safe, worst } from "./rating.ts";

/** What guarded tokens have typed since the last line was submitted. */
export type TypedLine = {
  text: string;
  /** A key may have recalled, completed or moved within it, so the real line is not known. */
  edited: boolean;
};

export const EMPTY_LINE: TypedLine = { text: "", edited: false };

/** `subject` is all that was judged: the earlier pieces of the line, and this input. */
export type Judgement = { rating: Rating; subject: string; next: TypedLine };

const NAVIGATES = safe("is a navigation key");
const NOT_SEEN = confirm("submits a line that keys have recalled or edited, which the guard cannot see");
const CONTROL = /[\0-\t\v-\x1f\x7f-\x9f]/;

export const keyOf = (input: Exclude<SendInput, { text: string }>): Key => ("key" in input ? input.key : "eof");

export function judgeTyping(line: TypedLine, input: SendInput, rules: readonly Rule[]): Judgement {
  if ("text" in input) return judgeText(line, input.text.replace(/\r\n?/g, "\n"), input.submit, rules);
  const navigation = (next: TypedLine): Judgement => ({ rating: NAVIGATES, subject: line.text, next });
  switch (keyOf(input)) {
    case "enter":
      return judgeText(line, "", true, rules);
    case "eof":
      // On a line that is not empty, it hands the line to the program, or deletes a character.
      return line.text === "" && !line.edited
        ? navigation(line)
        : { ...judgeText(line, "", true, rules), next: { ...line, edited: true } };
    case "interrupt":
      return navigation(EMPTY_LINE);
    case "backspace":
      return navigation(line.edited ? line : { text: line.text.replace(/[^\n]$/u, ""), edited: false });
    case "suspend":
      return navigation({ ...line, edited: line.edited || line.text !== "" });
    default:
      return navigation({ ...line, edited: true });
  }
}

function judgeText(line: TypedLine, text: string, submit: boolean, rules: readonly Rule[]): Judgement {
  const subject = line.text + text;
  if (subject.length > INPUT_MAX_CHARS)
    return { rating: block("makes a line that is too long to be judged"), subject, next: line };
  const controls = CONTROL.test(text);
  const submits = submit || text.includes("\n");
  const rating = worst([
    classify(subject, rules),
    // Someone else may have submitted or cleared the earlier pieces.
    line.text === "" ? undefined : classify(text, rules),
    controls ? confirm("holds control characters") : undefined,
    controls ? classify(asEdited(subject), rules) : undefined,
    submits && line.edited ? NOT_SEEN : undefined,
  ]);
  const typed = submit ? `${subject}\n` : subject;
  const rest = typed.slice(finishedLength(typed));
  return { rating, subject, next: { text: rest, edited: submits ? CONTROL.test(rest) : line.edited || controls } };
}

/** Up to the last line break that ends a command. After `\`, `|` or `&&` the shell reads on. */
function finishedLength(text: string): number {
  let finished = 0;
  let offset = 0;
  let continued = false;
  for (const line of text.split("\n").slice(0, -1)) {
    offset += line.length + 1;
    if (line.trim() !== "") continued = /(\\|\||&&)$/.test(line.trimEnd());
    if (!continued) finished = offset;
  }
  return finished;
}

/** The text as a line editor would leave it: backspaces applied, and a fresh line after a kill or an interrupt. */
function asEdited(text: string): string {
  const kept: string[] = [];
  for (const character of text.replaceAll(/\x1b\[[\d;]*[~A-Z]/g, "")) {
    if (character === "\b" || character === "\x7f") kept.pop();
    else kept.push(character !== "\t" && CONTROL.test(character) ? "\n" : character);
  }
  return kept.join("");
}

/** A command that runs on its own. Its folder and variables are part of what a person approves. */
export function judgeCommand(
  { command, cwd, env = {} }: CommandRequest,
  rules: readonly Rule[],
): Omit<Judgement, "next"> {
  const exports = Object.entries(env).map(([name, value]) => shellLine(["export", `${name}=${value}`]));
  const subject = [...(cwd === undefined ? [] : [shellLine(["cd", cwd])]), ...exports, command].join("\n");
  return { rating: classifyCommand(subject, rules), subject };
}
