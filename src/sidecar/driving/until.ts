import { createContext, Script } from "node:vm";
import { untilPattern } from "../../protocol/driving.ts";
import { KIB } from "../../protocol/limits.ts";
import type { Redactor } from "../redact/redactor.ts";
import { type Readable, readPage } from "./pages.ts";

const PIECE_BYTES = 32 * KIB;
/** The longest match that is sure to be found. */
const MATCH_MAX_CHARS = 4096;
const TRY_MAX_MS = 50;
/** A busy machine can make one try slow, whatever the pattern. */
const SLOW_TRIES_MAX = 3;

// Nothing else can interrupt a regular expression. The script is ours; only the pattern is the caller's.
const TEST = new Script("pattern.test(text)");
let sandbox: { pattern?: RegExp; text?: string } | undefined;

function tryPattern(pattern: RegExp, text: string): boolean | "slow" {
  sandbox ??= createContext({});
  Object.assign(sandbox, { pattern, text });
  try {
    return TEST.runInContext(sandbox, { timeout: TRY_MAX_MS });
  } catch {
    return "slow";
  }
}

/** Looks for a caller's pattern in the plain, redacted output after an offset, a piece at a time. */
export class Until {
  /** Set if the match needed the output up to here, though its end was held back as the possible start of a secret. */
  settledTo: number | undefined;
  readonly #redactor: Redactor;
  readonly #terminal: Readable;
  readonly #pattern: RegExp;
  /** The pattern's literal characters. */
  readonly #spelled: string;
  #cursor: number;
  #recent = "";
  #slowTries = 0;

  constructor(redactor: Redactor, terminal: Readable, source: string, from: number) {
    this.#redactor = redactor;
    this.#terminal = terminal;
    this.#pattern = untilPattern(source);
    this.#spelled = source.replace(/\\(\W)|\\\w|\[[^\]]*\]/g, (_, escaped?: string) => escaped ?? "\0");
    this.#cursor = from;
  }

  step(): "matched" | "slow_pattern" | "more" | "read_all" {
    const request = { cursor: this.#cursor, maxBytes: PIECE_BYTES, format: "plain" } as const;
    const page = readPage(this.#redactor, this.#terminal, request);
    const text = (page.gap ? "" : this.#recent) + page.output;
    const result = page.output ? tryPattern(this.#pattern, text) : false;
    if (result === "slow") return this.#afterSlowTry();
    if (result) return "matched";
    if (page.output) this.#slowTries = 0;
    this.#cursor = page.cursor;
    // Kept from the start of a line where there is one, so that `^` does not match in the middle of it.
    const recent = text.slice(-2 * MATCH_MAX_CHARS);
    this.#recent = recent === text ? text : recent.slice(recent.slice(0, MATCH_MAX_CHARS).indexOf("\n") + 1);
    if (page.more) return "more";
    const spelled = this.#spellsOutHeld();
    if (spelled === "slow") return this.#afterSlowTry();
    if (!spelled) return "read_all";
    this.settledTo = this.#terminal.screen.end;
    return "matched";
  }

  #afterSlowTry(): "more" | "slow_pattern" {
    return ++this.#slowTries < SLOW_TRIES_MAX ? "more" : "slow_pattern";
  }

  /** A prompt can end in a secret's first letter. To a caller whose pattern spells that out, it gives nothing away. */
  #spellsOutHeld(): boolean | "slow" {
    if (this.#cursor === this.#terminal.screen.end) return false;
    const request = { cursor: this.#cursor, maxBytes: PIECE_BYTES, format: "plain", settled: true } as const;
    const held = readPage(this.#redactor, this.#terminal, request).output;
    if (!this.#spelled.includes(this.#recent.slice(-1).trim() + held)) return false;
    return tryPattern(this.#pattern, this.#recent + held);
  }
}
