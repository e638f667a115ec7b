import { plain, plainLines } from "../client/plain-text.ts";

export { plain, plainLines };

export type Cell = string | number | boolean | undefined;

/** A heading for each column, and how a row fills it. */
export type Columns<Row> = Record<string, (row: Row) => Cell>;

const cell = (value: Cell): string => (value === undefined || value === "" ? "-" : plain(String(value)));

const WIDE = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{Emoji_Presentation}！-｠]/gu;
const widthOf = (text: string): number => [...text.replace(/\p{Mn}/gu, "").replace(WIDE, "  ")].length;

function aligned(lines: string[][]): string {
  const widths: number[] = [];
  for (const line of lines) for (const [i, text] of line.entries()) widths[i] = Math.max(widths[i] ?? 0, widthOf(text));
  const padded = (text: string, i: number): string => text + " ".repeat((widths[i] as number) - widthOf(text));
  return lines.map((line) => line.map(padded).join("  ").trimEnd()).join("\n");
}

export const table = <Row>(rows: readonly Row[], columns: Columns<Row>): string =>
  aligned([Object.keys(columns), ...rows.map((row) => Object.values(columns).map((column) => cell(column(row))))]);

/** One line for each field that has a value. */
export const fields = (record: Record<string, Cell>): string =>
  aligned(Object.entries(record).flatMap(([name, value]) => (value === undefined ? [] : [[name, cell(value)]])));

/** Prints the value as one line of JSON under `--json`, and otherwise what `forPeople` makes of it. */
export function print<Value>({ json }: { json?: boolean }, value: Value, forPeople: (value: Value) => string): void {
  const text = json ? JSON.stringify(value) : forPeople(value);
  if (text !== "") process.stdout.write(`${text}\n`);
}

/** A word to the person that is no part of the result. */
export const note = (text: string): void => void process.stderr.write(`${text}\n`);
