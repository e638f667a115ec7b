/** The length of the longest prefix, of at most `maxBytes`, that does not end inside a character. */
export function characterBoundary(bytes: Uint8Array, maxBytes: number = bytes.length): number {
  const end = Math.min(maxBytes, bytes.length);
  for (let back = 1; back <= Math.min(3, end); back++) {
    const byte = bytes[end - back] as number;
    if (byte < 0x80) break;
    if (byte < 0xc0) continue;
    const length = byte >= 0xf0 ? 4 : byte >= 0xe0 ? 3 : 2;
    return length > back ? end - back : end;
  }
  return end;
}
