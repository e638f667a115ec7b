import { BatonError, type ErrorCode } from "../../../protocol/errors.ts";

export const PASTE_START = "\x1b[200~";
export const PASTE_END = "\x1b[201~";

/** The text with plain newlines. A control character would act as a key or end the paste, so it is refused. */
export function promptText(raw: string, field: string, code: ErrorCode): string {
  const control = /[^\P{Cc}\t\r\n]/u.exec(raw);
  if (control) {
    const hex = control[0].charCodeAt(0).toString(16).toUpperCase().padStart(4, "0");
    throw new BatonError(
      code,
      `${field}: has the control character U+${hex} at index ${control.index}, which a terminal would take as a key. Remove it.`,
    );
  }
  return raw.replace(/\r\n?/g, "\n");
}

/** Terminals send a pasted newline as a carriage return, but every program that takes pastes also takes this. */
export const pasted = (text: string): string => PASTE_START + text + PASTE_END;

/** After `@file`, `$skill` or a backslash, an agent takes Enter as a completion or a newline. A space closes them. */
export const withoutOpenWord = (text: string): string => (/(^|\s)[@$]\S*$|\\$/.test(text) ? `${text} ` : text);

/** Without a paste each newline is an Enter, and the last one is ours to press. */
export const keyed = (text: string): string => text.replace(/\n$/, "").replaceAll("\n", "\r");

export const longestLineBytes = (text: string): number =>
  text.split("\n").reduce((longest, line) => Math.max(longest, Buffer.byteLength(line)), 0);
