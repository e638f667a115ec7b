import { CR, DEL, ESC, LF } from "../screen/ascii.ts";
import { introducerEnd } from "../screen/sequences.ts";
import { copyText, wordsOf } from "../screen/words.ts";

const TAB = 0x09;
const SPACE = 0x20;
const TO_FIRST_COLUMN = Buffer.from("\x1b[1G");

/** A secret, as a part of the searchable text. */
export type Finding = {
  from: number;
  to: number;
  /** It is at the very end, and may yet turn out to be a secret or not. */
  unfinished: boolean;
  /** What there is of it gives nothing away, such as `ghp_`, so it is held back only while output is flowing. */
  harmless?: boolean;
  /** Whether its first characters already made a secret, for which an earlier piece has the marker. */
  wholeAt?: (chars: number) => boolean;
};

/** At the right margin a line editor prints the next character, returns, and prints it again. */
export const isPrintedTwice = (bytes: Uint8Array, at: number): boolean =>
  bytes[at + 1] === CR && bytes[at + 2] === bytes[at] && (bytes[at] as number) > SPACE;

let scratch = Buffer.alloc(0);

/**
 * The bytes without sequences, without controls but line feeds and tabs, and without what a line editor adds to wrap a
 * row. The text of a title or a link stays. `origins` is filled with where each came from. Lasts until the next call.
 */
export function searchable(bytes: Uint8Array, origins?: Uint32Array): Buffer {
  const { length } = bytes;
  if (scratch.length < length) scratch = Buffer.allocUnsafe(length);
  const kept = scratch;
  const source = wordsOf(bytes);
  const target = wordsOf(kept);
  let count = 0;
  for (let at = 0; at < length; at++) {
    const copied = origins ? 0 : copyText(source, at, target, count, DEL, DEL);
    count += copied;
    at += copied;
    if (at === length) break;
    let byte = bytes[at] as number;
    if (byte === CR && at + 1 < length && bytes[at + 1] === LF) byte = bytes[++at] as number;
    if (byte >= SPACE ? byte !== DEL : byte === LF || byte === TAB) {
      if (origins) origins[count] = at;
      kept[count++] = byte;
    } else if (byte === CR || byte === ESC) {
      // A space before the return is the other way to force a wrap.
      if (count > 0 && bytes[at - 1] === SPACE && returnsAt(bytes, at)) count--;
      else if (count > 0 && kept[count - 1] === bytes[at - 1] && isPrintedTwice(bytes, at - 1)) at++;
      if (byte === ESC) at = introducerEnd(bytes, at) - 1;
    }
  }
  return kept.subarray(0, count);
}

function returnsAt(bytes: Uint8Array, at: number): boolean {
  if (bytes[at] === CR) return true;
  for (let next = TO_FIRST_COLUMN.length - 1; next >= 0; next--) {
    if (bytes[at + next] !== TO_FIRST_COLUMN[next]) return false;
  }
  return true;
}
