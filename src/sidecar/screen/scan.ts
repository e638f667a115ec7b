import { byteTable, C1_LEAD, DEL, ENQ, ESC, isC1, SHIFT_IN, SHIFT_OUT } from "./ascii.ts";
import { CSI_SUSPECT_FINALS } from "./classify.ts";

export const CONTROL_SEQUENCE_MAX_BYTES = 256;

const RARE_STOPS = [C1_LEAD, ENQ, SHIFT_OUT, SHIFT_IN];
const ENDS_TEXT = byteTable((byte) => byte === ESC || RARE_STOPS.includes(byte));
/** Colours, erasing in the line, and moving along it. */
const PLAIN_FINAL = byteTable((byte) => "mKGCD".includes(String.fromCharCode(byte)));
const HARMLESS_FINAL = byteTable(
  (byte) => byte >= 0x40 && byte < DEL && !CSI_SUSPECT_FINALS.has(String.fromCharCode(byte)),
);

/** Then a scan can go from one ESC to the next by the runtime's search, which is many times faster than a loop. */
export const stopsOnlyAtEscapes = (bytes: Buffer): boolean => !RARE_STOPS.some((byte) => bytes.includes(byte));

/**
 * The hot path. Finds the end of the text and common sequences that can pass as they are, and from where up to that end
 * they are all plain: they change only the pen, the cursor's row and the rows below it.
 */
export function scanText(bytes: Buffer, from: number, onlyEscapes = false): { end: number; plainFrom: number } {
  const { length } = bytes;
  // A bundler turns module constants into variables, which would be loaded again for each byte.
  const endsText = ENDS_TEXT;
  let plainFrom = from;
  let at = from;
  while (at < length) {
    const byte = bytes[at] as number;
    if (endsText[byte] === 0) {
      at = onlyEscapes ? bytes.indexOf(ESC, at) : at + 1;
      if (at < 0) at = length;
    } else if (byte === ESC) {
      if (at + 2 >= length) break;
      let last = at + 2;
      let final = bytes[last] as number;
      if (bytes[at + 1] === 0x5b) {
        while (final >= 0x30 && final <= 0x3b && last + 1 < length) final = bytes[++last] as number;
        if (last - at >= CONTROL_SEQUENCE_MAX_BYTES) break;
        if (PLAIN_FINAL[final] === 0) {
          if (HARMLESS_FINAL[final] === 0) break;
          plainFrom = last + 1;
        }
        // `ESC ( B` selects ASCII, and is half of terminfo's reset of the pen.
      } else if (bytes[at + 1] !== 0x28 || final !== 0x42) break;
      at = last + 1;
    } else if (byte === SHIFT_OUT || byte === SHIFT_IN) {
      plainFrom = ++at;
    } else if (byte === C1_LEAD && !isC1(bytes[at + 1])) {
      at++;
    } else break;
  }
  return { end: at, plainFrom };
}
