import { KIB } from "../../protocol/limits.ts";
import { LF } from "../screen/ascii.ts";
import { KnownValues } from "./known-values.ts";
import { type Finding, isPrintedTwice, searchable } from "./searchable.ts";
import { findShapes } from "./shapes.ts";

/** How far around a piece of output a secret that reaches into it is looked for. */
export const CONTEXT_BYTES = 8 * KIB;
const MARKER = Buffer.from("[REDACTED]");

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
  readonly #byShape: boolean;
  #byValue: Redactor | undefined;
  #known: { values: readonly string[]; search: KnownValues } | undefined;

  /** `values` gives the same array until they change. */
  constructor(values: () => readonly string[], { byShape = true } = {}) {
    this.#sources = values;
    this.#byShape = byShape;
  }

  /** One that goes by no shapes, for text that a wrong guess would spoil. */
  get byValue(): Redactor {
    this.#byValue ??= new Redactor(this.#sources, { byShape: false });
    return this.#byValue;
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
    const findings = this.#find(bytes, ending !== "final").filter(({ harmless }) => flowing || !harmless);
    if (findings.length === 0) return { bytes: bytes.subarray(from, to), to };
    const origins = new Uint32Array(bytes.length);
    searchable(bytes, origins);
    const parts: Uint8Array[] = [];
    let copied = from;
    let end = to;
    for (const finding of merge(findings)) {
      const start = origins[finding.from] as number;
      if (start >= end) break;
      const places = [...origins.subarray(finding.from, finding.to)];
      const printed = places.flatMap((at) => (isPrintedTwice(bytes, at) ? [at, at + 2] : at));
      if ((printed.at(-1) as number) < from) continue;
      if (finding.unfinished && ending === "hold") {
        end = Math.max(start, copied);
        break;
      }
      let marked = finding.wholeAt?.(places.findLastIndex((at) => at < from) + 1);
      for (const at of printed) {
        if (at < copied || bytes[at] === LF) continue;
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

  #find(bytes: Buffer, mayGoOn: boolean): Finding[] {
    const values = this.#sources();
    if (values !== this.#known?.values) this.#known = { values, search: new KnownValues(values) };
    const { search } = this.#known;
    const text = searchable(bytes);
    const shaped = this.#byShape ? findShapes(text).filter(({ unfinished }) => mayGoOn || !unfinished) : [];
    // Of two that start together the first prevails, so a value that is still arriving is held and not marked twice.
    return (mayGoOn ? search.begun(text) : []).concat(search.found(text), shaped);
  }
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
