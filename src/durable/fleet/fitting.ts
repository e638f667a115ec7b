import { MIB } from "../../protocol/limits.ts";

/** A call between objects holds 32 MiB, and a character of JSON takes up to 2.25 bytes of it. */
const LIST_MAX_CHARS = 12 * MIB;

/** The leading rows that fit one answer, and whether any did not. No row after those is read. */
export function fitting<Row>(rows: Iterable<Row>, json: (row: Row) => string): { fit: Row[]; cut: boolean } {
  const fit: Row[] = [];
  let chars = 0;
  for (const row of rows) {
    chars += json(row).length;
    if (chars > LIST_MAX_CHARS) return { fit, cut: true };
    fit.push(row);
  }
  return { fit, cut: false };
}
