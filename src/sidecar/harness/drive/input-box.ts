import type { ScreenReader, ScreenView } from "../contracts.ts";

export interface InputBox {
  /** Empty when the box shows only a hint. */
  text: string;
  cursorAtStart: boolean;
}

/** Finds the box that holds the cursor. Undefined when there is none, as under a dialog. */
export type BoxReader = (view: ScreenView, screen: ScreenReader) => InputBox | undefined;

/** For a box whose first row starts with a mark, and whose further rows are indented past it. */
export function markedBox(mark: RegExp, hint?: RegExp, { needsCursor = false } = {}): BoxReader {
  return ({ lines, cursor }, screen) => {
    if (needsCursor && !cursor.visible) return undefined;
    const rows = lines.map((line) => line.replace(/\s*│$/, ""));
    const top = rows.findLastIndex((line, y) => y <= cursor.y && mark.test(line));
    if (top < 0) return undefined;
    const left = (mark.exec(rows[top] as string)?.[0].trimEnd().length ?? 0) + 1;
    const isIndented = (line: string): boolean => /^[│ ]*$/.test(line.slice(0, left));
    if (cursor.x < left || !rows.slice(top + 1, cursor.y + 1).every(isIndented)) return undefined;
    const end = rows.findIndex((line, y) => y > cursor.y && (line === "" || !isIndented(line)));
    const text = rows
      .slice(top, end < 0 ? undefined : end)
      .map((line) => line.slice(left))
      .join("\n");
    const cursorAtStart = cursor.y === top && cursor.x === left;
    const isFaint = (): boolean =>
      screen
        .spans(top)
        .every((span) => span.dim || span.inverse || !span.text.slice(Math.max(0, left - span.x)).trim());
    const isHint = cursorAtStart && text !== "" && (hint?.test(text) || (isFaint() && !/^\S$/.test(text)));
    return { text: isHint ? "" : text, cursorAtStart };
  };
}
