import type { ScreenView } from "../contracts.ts";
import { PASTE_END, PASTE_START } from "./prompt-text.ts";

const KEY = /\x1b(?:\[[0-?]*[ -/]*[@-~]|O.|[^\x1b])?|[^\p{Cc}]+|./gsu;
const RECALL_KEYS = new Set(["\x1b[A", "\x1bOA", "\x10", "\x12", "\x19", "\x1b."]);
const MOVE_KEYS = new Set(["\x1b[D", "\x1bOD", "\x1b[H", "\x1bOH", "\x1b[1;5D", "\x1bb", "\x01", "\x02", "\t"]);
const KEPT_CHARS = 4096;

/** Follows clients' keys, to know whether they left text that a prompt would be joined to. */
export class Draft {
  #text = "";
  /** Keys such as Up and Left change the line in ways that cannot be followed from here. */
  #opaque = false;
  #pasting = false;
  #lineCount = 1;

  get isEmpty(): boolean {
    return this.#text === "" && !this.#opaque;
  }

  get lineCount(): number {
    return this.#lineCount;
  }

  clear(): void {
    this.#text = "";
    this.#opaque = false;
    this.#lineCount = 1;
  }

  /** Returns whether the keys submitted a line. */
  type(keys: string): boolean {
    let submitted = false;
    for (const [key] of keys.matchAll(KEY)) submitted = this.#press(key) || submitted;
    return submitted;
  }

  /** For keys that another reader may have used up, such as a pager's `q`. */
  showsOn({ lines, cursor }: ScreenView): boolean {
    const lastTyped = this.#text.trimEnd().at(-1);
    return lastTyped !== undefined && (lines[cursor.y] ?? "").endsWith(lastTyped);
  }

  #press(key: string): boolean {
    if (key === PASTE_START || key === PASTE_END) this.#pasting = key === PASTE_START;
    else if (key === "\x1b\r" || (this.#pasting && (key === "\r" || key === "\n"))) {
      this.#text += "\n";
      this.#lineCount += 1;
    } else if (key === "\r" || key === "\n") {
      this.clear();
      return true;
    } else if (key === "\x03") this.clear();
    else if (key === "\x15") this.#text = this.#text.slice(0, this.#text.lastIndexOf("\n") + 1);
    else if (key === "\x17") this.#text = this.#text.slice(0, this.#text.trimEnd().lastIndexOf(" ") + 1);
    else if (key === "\x7f" || key === "\b")
      this.#text = this.#text.slice(0, this.#text.slice(-1).isWellFormed() ? -1 : -2);
    else if (RECALL_KEYS.has(key) || (MOVE_KEYS.has(key) && this.#text !== "")) this.#opaque = true;
    else if (/^\P{Cc}/u.test(key)) {
      this.#opaque ||= this.#text.length + key.length > KEPT_CHARS;
      this.#text = (this.#text + key).slice(-KEPT_CHARS);
    }
    return false;
  }
}
