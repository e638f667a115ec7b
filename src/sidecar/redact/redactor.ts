import { KIB } from "../../protocol/limits.ts";
import { DEL, ESC, LF } from "../screen/ascii.ts";
import { introducerEnd } from "../screen/sequences.ts";
import { copyText, wordsOf } from "../screen/words.ts";
import { forEachShape, shapeOpening } from "./shapes.ts";

export const REDACTED = "[REDACTED]";
/** How far around a piece of output a secret that reaches into it is looked for. */
export const CONTEXT_BYTES = 8 * KIB;
/** A shorter value, such as `true`, would be found everywhere. */
export const SECRET_MIN_CHARS = 6;
/** Inside a word, a shorter likeness to the start of a secret is most often the last letter of something else. */
const TELLING_BYTES = 4;
const NEEDLE_MAX_BYTES = KIB;
const MARKER = Buffer.from(REDACTED);

/** Part of the searchable text. */
type Finding = {
  from: number;
  to: number;
  /** It is at the very end, and may yet turn out to be a secret or not. */
  unfinished: boolean;
  /** It is so slight a likeness that it counts only while output is flowing. */
  faint?: boolean;
  /** Whether its first characters already made a secret, for which an earlier piece has the marker. */
  wholeAt?: (chars: number) => boolean;
};

/** What becomes of a secret that the end of the bytes may have cut short. */
export type Ending = "hold" | "mask" | "final";

export type Redacted = {
  bytes: Buffer;
  /** Where the next piece starts: later than was asked to finish a secret, or earlier to wait for the rest of one. */
  to: number;
};

/** Finds known values and credential shapes in terminal output, even with colours or a wrapped line inside them. */
export class Redactor {
  readonly #sources: () => readonly string[];
  #values: readonly string[] | undefined;
  #needles: string[] = [];

  /** `values` gives the same array until they change. */
  constructor(values: () => readonly string[]) {
    this.#sources = values;
  }

  text(text: string): string {
    const bytes = Buffer.from(text);
    return this.piece(bytes, 0, bytes.length, "final").bytes.toString();
  }

  /**
   * Redacts `from` to `to` of the bytes, and reads the rest as context. Sequences and line ends stay as they are.
   * `flowing` says that the last byte has only just come, so that the next may be right behind it.
   */
  piece(bytes: Buffer, from: number, to: number, ending: Ending, flowing = false): Redacted {
    const findings = this.#find(searchable(bytes)).filter(
      ({ unfinished, faint }) => !unfinished || (ending !== "final" && (flowing || !faint)),
    );
    if (findings.length === 0) return { bytes: bytes.subarray(from, to), to };
    const origins = new Uint32Array(bytes.length);
    searchable(bytes, origins);
    const parts: Uint8Array[] = [];
    let copied = from;
    let end = to;
    for (const finding of merge(findings)) {
      const start = origins[finding.from] as number;
      if (start >= end) break;
      if ((origins[finding.to - 1] as number) < from) continue;
      if (finding.unfinished && ending === "hold") {
        end = Math.max(start, copied);
        break;
      }
      const places = origins.subarray(finding.from, finding.to);
      let marked = finding.wholeAt?.(places.findIndex((at) => at >= from));
      for (const at of places) {
        if (at < from || bytes[at] === LF) continue;
        if (at > copied) parts.push(bytes.subarray(copied, at));
        if (!marked) parts.push(MARKER);
        marked = true;
        copied = at + 1;
      }
      end = Math.max(end, copied);
    }
    parts.push(bytes.subarray(copied, end));
    return { bytes: Buffer.concat(parts), to: end };
  }

  #find(text: string): Finding[] {
    const findings: Finding[] = [];
    const values = this.#sources();
    if (values !== this.#values) this.#needles = [...new Set(values.flatMap(needlesOf))];
    this.#values = values;
    for (const needle of this.#needles) {
      for (let at = text.indexOf(needle); at >= 0; at = text.indexOf(needle, at + 1)) {
        findings.push({ from: at, to: at + needle.length, unfinished: false });
      }
      const first = needle.charAt(0);
      for (let at = text.indexOf(first, text.length - needle.length + 1); at >= 0; at = text.indexOf(first, at + 1)) {
        if (!needle.startsWith(text.slice(at))) continue;
        const faint = text.length - at < TELLING_BYTES && /[a-z\d]/i.test(text.charAt(at - 1));
        findings.push({ from: at, to: text.length, unfinished: true, faint });
      }
    }
    const opening = shapeOpening(text);
    if (opening) findings.push({ from: text.length - opening.length, to: text.length, unfinished: true, faint: true });
    forEachShape(text, ({ pattern, whole }, stretch, offset) => {
      pattern.lastIndex = 0;
      for (let match = pattern.exec(stretch); match; match = pattern.exec(stretch)) {
        const secret = match[1] ?? match[0];
        const to = offset + pattern.lastIndex;
        const unfinished = !whole(secret, text.charAt(to));
        if (!secret || (unfinished && to < text.length)) continue;
        const wholeAt = (chars: number): boolean => whole(secret.slice(0, chars), "");
        findings.push({ from: to - secret.length, to, unfinished, wholeAt });
      }
    });
    return findings;
  }
}

/** Each line of a value is a secret of its own, and so is each part of one that is longer than the context allows. */
function needlesOf(value: string): string[] {
  return value.split(/[\r\n]/).flatMap((line) => {
    if (line.trim().length < SECRET_MIN_CHARS) return [];
    const text = searchable(Buffer.from(line.trim()));
    const count = Math.ceil(text.length / NEEDLE_MAX_BYTES);
    const cut = (part: number): number => Math.floor((part * text.length) / count);
    return Array.from({ length: count }, (_, part) => text.slice(cut(part), cut(part + 1)));
  });
}

function merge(findings: Finding[]): Finding[] {
  const merged: Finding[] = [];
  for (const finding of findings.sort((a, b) => a.from - b.from)) {
    const last = merged.at(-1);
    if (!last || finding.from >= last.to) merged.push(finding);
    else if (last.unfinished || !finding.unfinished) last.to = Math.max(last.to, finding.to);
    else if (finding.to > last.to) merged.push({ ...finding, from: last.to });
  }
  return merged;
}

let scratch = Buffer.alloc(0);

/**
 * The bytes without sequences, and without controls but line feeds and tabs, as one character each. The text of a title
 * or a link stays. `origins` is filled with where each came from.
 */
function searchable(bytes: Uint8Array, origins?: Uint32Array): string {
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
    const byte = bytes[at] as number;
    if (byte >= 0x20 ? byte !== DEL : byte === LF || byte === 0x09) {
      if (origins) origins[count] = at;
      kept[count++] = byte;
    } else if (byte === ESC) at = introducerEnd(bytes, at) - 1;
  }
  return kept.toString("latin1", 0, count);
}
