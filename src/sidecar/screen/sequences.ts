import { BEL, byteTable, ESC } from "./ascii.ts";

// For readers of the viewers' stream, in which the filter has left only whole, well-formed sequences.

export const OPENS_STRING = byteTable((byte) => "]PX^_".includes(String.fromCharCode(byte)));

/** The end of the sequence at `start`, or of only its introducer if it is a string. Past the bytes if they cut it off. */
export function introducerEnd(bytes: Uint8Array, start: number): number {
  let at = start + 1;
  const isCsi = bytes[at] === 0x5b;
  if (isCsi) at++;
  const firstFinal = isCsi ? 0x40 : 0x30;
  while (at < bytes.length && (bytes[at] as number) < firstFinal) at++;
  return at + 1;
}

/** The end of the whole sequence at `start`. Past the bytes if they cut it off. */
export function sequenceEnd(bytes: Uint8Array, start: number): number {
  if (OPENS_STRING[bytes[start + 1] ?? 0] === 0) return introducerEnd(bytes, start);
  let at = start + 2;
  while (at < bytes.length && bytes[at] !== BEL && bytes[at] !== ESC) at++;
  return at + (bytes[at] === ESC ? 2 : 1);
}

/** The length of the longest prefix that does not end inside a sequence. */
export function sequenceBoundary(bytes: Buffer): number {
  let last = bytes.lastIndexOf(ESC);
  // A last byte of ESC may begin a sequence, or the terminator of a string.
  if (last > 0 && last === bytes.length - 1) return sequenceBoundary(bytes.subarray(0, last));
  if (last < 0 || sequenceEnd(bytes, last) <= bytes.length) last = bytes.length;
  return last;
}
