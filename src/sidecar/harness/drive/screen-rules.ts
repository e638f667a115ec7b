import type { ScreenView } from "../contracts.ts";
import type { BoxReader } from "./input-box.ts";

/** How to read one program's screen. The patterns see its title, and then its last rows that hold text, a line each. */
export interface ScreenRules {
  inputBox?: BoxReader;
  /** Matches while a turn runs. */
  working?: RegExp;
  /** Matches while a question is up that the common forms miss. */
  blocked?: RegExp;
}

const FOOT_LINES = 16;
const QUOTE_MAX_CHARS = 2000;
const FRAME = /^[\s\u2500-\u259f]+|(?<![\s\u2500-\u259f])[\s\u2500-\u259f]+$/g;

const INLINE_QUESTION =
  /(\by(es)? ?\/ ?no?\b[^?]{0,24}\??|(password|passphrase)[^:]{0,80}:|press (enter|return|any key) to \w+.{0,60})$/i;
const CHOICE = /^([❯›>●○▶→*] ?)?(\d[.)] |\[.\] ?|\(.\) ?)?(yes|no)\b/i;
const SELECTED_ITEM = /^[❯›>●▶→] ?\d[.)] /;
const ITEM = /^(○ )?\d[.)] /;
const BUTTONS = /^\W*yes\W+no\W*$/i;
const INPUT_LINE = /^([❯›>$#%]|>>>)$/;

/** The last rows that hold text, without the frames drawn around them. */
export const foot = ({ lines }: ScreenView, count = FOOT_LINES): string[] =>
  lines
    .map((line) => line.replace(FRAME, ""))
    .filter(Boolean)
    .slice(-count);

export const quote = (lines: string[]): string => lines.join("\n").slice(-QUOTE_MAX_CHARS).toWellFormed();

/** The question that the screen ends in, if it has a form that many programs share. */
export function commonQuestion(view: ScreenView): string | undefined {
  const lines = foot(view);
  const last = lines.at(-1) ?? "";
  if (INPUT_LINE.test(last)) return undefined;
  if (INLINE_QUESTION.test(last)) return quote(lines.slice(-4));
  const end = lines.slice(-8);
  const asks = lines.some((line) => line.includes("?"));
  const hasChoices = end.filter((line) => CHOICE.test(line)).length >= 2 || end.some((line) => BUTTONS.test(line));
  const hasMenu = end.some((line) => SELECTED_ITEM.test(line)) && end.some((line) => ITEM.test(line));
  return (asks && hasChoices) || hasMenu ? quote(lines) : undefined;
}

/** Whether the cursor stands just after something like `$ ` or `>>> `. */
export function endsInPrompt({ lines, cursor }: ScreenView): boolean {
  return cursor.x > 0 && /[$#%>❯›»➜λ:)\]]$/.test(lines[cursor.y] ?? "");
}
