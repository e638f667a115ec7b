import type { ScreenAnswer } from "../../protocol/driving.ts";
import { CONTEXT_BYTES, type Redactor } from "../redact/redactor.ts";
import { flowingMs } from "../redact/stream.ts";
import { processState, type Readable } from "./pages.ts";

/** What a person would see, redacted. A secret is found across wrapped rows, and when its start has scrolled away. */
export function readScreen(redactor: Redactor, terminal: Readable): ScreenAnswer {
  const { screen } = terminal;
  const { lines, wrapped, title, offset, ...view } = screen.view();
  const above = screen.rowsAbove(Math.ceil(CONTEXT_BYTES / view.cols));
  const continues = [...above.wrapped, ...wrapped];
  const used = lines.findLastIndex((line) => line !== "") + 1;
  const rows = [...above.lines, ...lines.slice(0, used)];
  // The redactor reads across a carriage return, and keeps it.
  const bytes = Buffer.from(rows.map((row, y) => (y === 0 ? "" : continues[y] ? "\r" : "\n") + row).join(""));
  // A last row that the cursor has left, such as an editor's status line, is not still being printed.
  const ending = terminal.exit || view.cursor.y !== used - 1 ? "final" : "mask";
  const redacted = redactor.piece(bytes, 0, bytes.length, ending, flowingMs(terminal) > 0).bytes;
  const shown = redacted
    .toString()
    .split(/[\r\n]/)
    .slice(above.lines.length);
  return {
    ...view,
    lines: lines.map((_, y) => shown[y] ?? ""),
    title: redactor.text(title),
    outputCursor: offset,
    ...processState(terminal),
  };
}
