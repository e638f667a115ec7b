import { KIB } from "../../protocol/limits.ts";
import { wordsOf } from "../screen/words.ts";
import { type Finding, searchable } from "./searchable.ts";
import { publicPrefixChars } from "./shapes.ts";

/** A shorter value, such as `true`, would be found everywhere. */
export const SECRET_MIN_CHARS = 6;
const NEEDLE_MAX_BYTES = KIB;
const WORD_BYTES = 4;
const STRIDE_MAX_BYTES = 32;
const SIEVE_BITS = 16;

/** `text` has a character for each byte. */
type Needle = { text: string; bytes: Buffer; publicChars: number };

const slotOf = (word: number): number => Math.imul(word, 0x9e3779b1) >>> (32 - SIEVE_BITS);

/**
 * Finds any number of values in one pass. It looks at four bytes in each stride, which is short enough that every
 * occurrence has one of its first few words looked at.
 */
export class KnownValues {
  readonly #needles: Needle[];
  readonly #strideBytes: number;
  readonly #sieve = new Uint8Array(1 << SIEVE_BITS);
  readonly #byWord = new Map<number, { needle: Buffer; offset: number }[]>();

  constructor(values: readonly string[]) {
    this.#needles = [...new Set(values.flatMap(needlesOf))].map((text) => ({
      text,
      bytes: Buffer.from(text, "latin1"),
      publicChars: publicPrefixChars(text),
    }));
    this.#strideBytes = this.#needles.reduce(
      (stride, { text }) => Math.min(stride, text.length - WORD_BYTES + 1),
      STRIDE_MAX_BYTES,
    );
    for (const { bytes: needle } of this.#needles) {
      for (let offset = 0; offset < this.#strideBytes; offset++) {
        const word = needle.readInt32LE(offset);
        this.#sieve[slotOf(word)] = 1;
        if (!this.#byWord.get(word)?.push({ needle, offset })) this.#byWord.set(word, [{ needle, offset }]);
      }
    }
  }

  whole(text: Buffer): Finding[] {
    const findings: Finding[] = [];
    const words = wordsOf(text);
    const sieve = this.#sieve;
    const stride = this.#strideBytes;
    for (let at = 0, last = text.length - WORD_BYTES; at <= last; at += stride) {
      const word = words.getInt32(at, true);
      if (sieve[slotOf(word)] === 0) continue;
      for (const { needle, offset } of this.#byWord.get(word) ?? []) {
        const from = at - offset;
        const to = from + needle.length;
        if (from < 0 || to > text.length || text[to - 1] !== needle[needle.length - 1]) continue;
        if (needle.compare(text, from, to) === 0) findings.push({ from, to, unfinished: false });
      }
    }
    return findings;
  }

  /** The values that the text ends in the start of. */
  begun(text: Buffer): Finding[] {
    const findings: Finding[] = [];
    const to = text.length;
    const tail = text.toString("latin1", Math.max(0, to - NEEDLE_MAX_BYTES));
    for (const { text: needle, publicChars } of this.#needles) {
      const first = needle.charAt(0);
      let at = tail.indexOf(first, tail.length - needle.length + 1);
      while (at >= 0 && !needle.startsWith(tail.slice(at))) at = tail.indexOf(first, at + 1);
      const chars = tail.length - at;
      if (at >= 0) findings.push({ from: to - chars, to, unfinished: true, harmless: chars <= publicChars });
    }
    return findings;
  }
}

/** Each line of a value is a secret of its own, and so is each part of one that is longer than the context allows. */
function needlesOf(value: string): string[] {
  return value.split(/[\r\n]/).flatMap((line) => {
    const bytes = searchable(Buffer.from(line.trim()));
    if (bytes.toString().length < SECRET_MIN_CHARS) return [];
    const count = Math.ceil(bytes.length / NEEDLE_MAX_BYTES);
    const cut = (part: number): number => Math.floor((part * bytes.length) / count);
    return Array.from({ length: count }, (_, part) => bytes.toString("latin1", cut(part), cut(part + 1)));
  });
}
