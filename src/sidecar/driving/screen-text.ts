import type { ScreenAnswer } from "../../protocol/driving.ts";
import { CONTEXT_BYTES, type Ending, type Redactor } from "../redact/redactor.ts";
import { flowingMs, readRedacted } from "../redact/stream.ts";
import { processState, type Readable } from "./pages.ts";

/** Joins a row to the one that it wrapped from. The redactor reads across it, and keeps it. */
const WRAP = "\v";

/** What a person would see, redacted. A secret is found across wrapped rows, and when its start has scrolled away. */
export function readScreen(redactor: Redactor, terminal: Readable): ScreenAnswer {
  const { screen } = terminal;
  const { lines, wrapped, title, offset, ...view } = screen.view();
  const above = screen.rowsAbove(Math.ceil(CONTEXT_BYTES / view.cols));
  const continues = [...above.wrapped, ...wrapped];

  const redact = (rows: string[], ending: Ending): string[] => {
    const joined = rows.map((row, y) => (y === 0 ? "" : continues[y] ? WRAP : "\n") + row).join("");
    const bytes = Buffer.from(joined);
    const redacted = redactor.piece(bytes, 0, bytes.length, ending, flowingMs(terminal) > 0).bytes;
    return redacted.toString().split(/[\v\n]/);
  };
  const used = lines.findLastIndex((line) => line !== "") + 1;
  // Rows come trimmed, but a space at the margin may be part of a secret. Only in ASCII is a character sure to be a cell.
  const rows = [...above.lines, ...lines.slice(0, used)].map((row, y) =>
    continues[y + 1] && /^[ -~]*$/.test(row) ? row.padEnd(view.cols) : row,
  );
  const shown = redact(rows, "final");
  // A secret that is still being printed ends at the cursor, and only the stream can tell `Option c` from `Option c `.
  const isPrinting =
    readRedacted(redactor, terminal, Math.max(screen.start, screen.end - CONTEXT_BYTES), screen.end).to < screen.end;
  if (isPrinting) Object.assign(shown, redact(shown.slice(0, above.lines.length + view.cursor.y + 1), "mask"));
  return {
    ...view,
    lines: lines.map((_, y) => shown[above.lines.length + y]?.trimEnd() ?? ""),
    title: redactor.text(title),
    outputCursor: offset,
    ...processState(terminal),
  };
}
