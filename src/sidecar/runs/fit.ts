import { KIB, TEXT_MAX_CHARS } from "../../protocol/limits.ts";
import type { ToolInput } from "../../protocol/run-interactions.ts";
import { EVENT_LIMITS, textHead } from "../../protocol/run-limits.ts";
import type { Redactor } from "../redact/redactor.ts";

const CUT = "…[cut]";
const INPUT_MAX_CHARS = 32 * KIB;
const INPUT_MAX_DEPTH = 8;
const KEY_MAX_CHARS = 256;
/** What a value costs beside its text. */
const VALUE_CHARS = 24;

/** Makes what an agent reports fit for an event: redacted, within the limits, and marked wherever some had to go. */
export class Fitter {
  readonly #redactor: Redactor;

  constructor(redactor: Redactor) {
    this.#redactor = redactor;
  }

  text(given: string, maxChars: number = TEXT_MAX_CHARS): string {
    // Redacted before it is cut, since half a secret would not be found.
    const text = this.#redactor.text(given);
    return text.length <= maxChars ? text : textHead(text, Math.max(0, maxChars - CUT.length)) + CUT;
  }

  input(input: unknown): ToolInput {
    let leftChars = INPUT_MAX_CHARS;
    const fit = (value: unknown, depth: number): unknown => {
      leftChars -= VALUE_CHARS;
      if (typeof value === "string") {
        const text = this.text(value, Math.min(TEXT_MAX_CHARS, Math.max(leftChars, KEY_MAX_CHARS)));
        leftChars -= text.length;
        return text;
      }
      if (typeof value !== "object" || value === null) return value;
      if (depth === INPUT_MAX_DEPTH) return CUT;
      const room = Array.isArray(value) ? EVENT_LIMITS.arrayItems : EVENT_LIMITS.keys;
      const all = Object.entries(value);
      const kept: [string, unknown][] = [];
      for (const [key, child] of all.length > room ? all.slice(0, room - 1) : all) {
        if (leftChars <= 0) break;
        const name = this.text(key, KEY_MAX_CHARS);
        leftChars -= name.length;
        kept.push([name, fit(child, depth + 1)]);
      }
      if (kept.length < all.length) kept.push([CUT, CUT]);
      return Array.isArray(value) ? kept.map(([, child]) => child) : Object.fromEntries(kept);
    };
    if (input === undefined || input === null) return {};
    return fit(typeof input === "object" && !Array.isArray(input) ? input : { value: input }, 0) as ToolInput;
  }
}
