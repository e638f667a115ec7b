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
/** So much of either end of a random stretch can only be a part of the value that has it. */
const TELLING_BYTES = 12;
const LONG_STRETCH = /[A-Za-z\d]{20,}/g;

/** `text` has a character for each byte. */
type Needle = { text: string; bytes: Buffer; publicChars: number };
/** A part of a needle that is enough to know it by. */
type Anchor = { needle: Buffer; from: number; to: number };

const slotOf = (word: number): number => Math.imul(word, 0x9e3779b1) >>> (32 - SIEVE_BITS);

/**
 * Finds any number of values in one pass. It looks at four bytes in each stride, which is short enough that every
 * occurrence of an anchor has one of its first few words looked at.
 */
export class KnownValues {
  readonly #needles: Needle[];
  readonly #strideBytes: number;
  readonly #sieve = new Uint8Array(1 << SIEVE_BITS);
  readonly #byWord = new Map<number, { anchor: Anchor; offset: number }[]>();

  constructor(values: readonly string[]) {
    this.#needles = [...new Set(values.flatMap(needlesOf))].map((text) => ({
      text,
      bytes: Buffer.from(text, "latin1"),
      publicChars: publicPrefixChars(text),
    }));
    const anchors = this.#needles.flatMap(anchorsOf);
    this.#strideBytes = anchors.reduce(
      (stride, { from, to }) => Math.min(stride, to - from - WORD_BYTES + 1),
      STRIDE_MAX_BYTES,
    );
    for (const anchor of anchors) {
      for (let offset = anchor.from; offset < anchor.from + this.#strideBytes; offset++) {
        const word = anchor.needle.readInt32LE(offset);
        this.#sieve[slotOf(word)] = 1;
        if (!this.#byWord.get(word)?.push({ anchor, offset })) this.#byWord.set(word, [{ anchor, offset }]);
      }
    }
  }

  /** Whole values, and the telling parts of those that were cut short or broken by other output. */
  found(text: Buffer): Finding[] {
    const findings: Finding[] = [];
    const words = wordsOf(text);
    const sieve = this.#sieve;
    const stride = this.#strideBytes;
    for (let at = 0, last = text.length - WORD_BYTES; at <= last; at += stride) {
      const word = words.getInt32(at, true);
      if (sieve[slotOf(word)] === 0) continue;
      for (const { anchor, offset } of this.#byWord.get(word) ?? []) {
        const { needle } = anchor;
        const start = at - offset;
        let from = offset;
        let to = offset;
        while (from > 0 && needle[from - 1] === text[start + from - 1]) from--;
        while (to < needle.length && needle[to] === text[start + to]) to++;
        if (from <= anchor.from && to >= anchor.to)
          findings.push({ from: start + from, to: start + to, unfinished: false });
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

function anchorsOf({ text, bytes: needle }: Needle): Anchor[] {
  const ends = [...text.matchAll(LONG_STRETCH)]
    .filter(([stretch]) => /\d/.test(stretch) && /\D/.test(stretch))
    .flatMap(({ 0: stretch, index }) => [index, index + stretch.length - TELLING_BYTES]);
  if (ends.length === 0) return [{ needle, from: 0, to: needle.length }];
  return ends.map((from) => ({ needle, from, to: from + TELLING_BYTES }));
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
