const ONES = 0x01010101;
const HIGH_BITS = 0x80808080 | 0;

export const bufferOf = (bytes: Uint8Array): Buffer => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);

export const wordsOf = (bytes: Uint8Array): DataView => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

/**
 * Copies four bytes at a time up to the first control or either of two other ASCII bytes, or to the last whole word.
 * Gives how many bytes came before that; up to four more may have been copied.
 */
export function copyText(
  from: DataView,
  at: number,
  to: DataView,
  into: number,
  first: number,
  second: number,
): number {
  const ones = ONES;
  const firsts = first * ones;
  const seconds = second * ones;
  const last = from.byteLength - 4;
  let next = at;
  for (; next <= last; next += 4) {
    const word = from.getInt32(next, true);
    to.setInt32(into + next - at, word, true);
    // Subtracting borrows from a byte's high bit exactly when the byte is smaller.
    const borrows = (word - 0x20 * ones) | ((word ^ firsts) - ones) | ((word ^ seconds) - ones);
    const stops = borrows & ~word & HIGH_BITS;
    if (stops !== 0) return next - at + ((31 - Math.clz32(stops & -stops)) >> 3);
  }
  return next - at;
}
