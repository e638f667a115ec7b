export type KeyEvent = { kind: "data"; bytes: Buffer } | { kind: "command"; key: string };

const PASTE_START = "\x1b[200~";
const PASTE_END = "\x1b[201~";
const CTRL = 4;
/** Caps Lock and Num Lock, which the kitty protocol reports as modifiers. */
const LOCKS = 64 | 128;
const RELEASE = "3";
/** Shift, Ctrl and the like, which it can report as keys of their own. */
const isModifierKey = (code: number): boolean => code >= 57_441 && code <= 57_454;

/** The key as one plain character. Agents turn on the kitty and modifyOtherKeys encodings, where Ctrl-] is a sequence. */
export function plainKey(token: string): string | undefined {
  const kitty = /^\x1b\[(\d+)[\d:]*(?:;(\d*)(?::(\d))?(?:;[\d:]*)?)?u$/.exec(token);
  const other = /^\x1b\[27;(\d+);(\d+)~$/.exec(token);
  if (!kitty && !other) return token.length === 1 ? token : undefined;
  const code = Number(kitty ? kitty[1] : other?.[2]);
  const modifiers = (Number((kitty ? kitty[2] : other?.[1]) || 1) - 1) & ~LOCKS;
  if (kitty?.[3] === RELEASE || isModifierKey(code)) return undefined;
  return String.fromCharCode(modifiers === CTRL ? code & 0x1f : code);
}

/** The keys, and the runs of text between them, with one character for each byte. */
export const tokensOf = (chunk: Buffer): string[] =>
  chunk.toString("latin1").match(/\x1b\[[0-?]*[ -/]*[@-~]|[\0-\x1f]|[^\0-\x1f]+/g) ?? [];

/** Separates what is typed for the process from commands, which are the prefix and one more key. */
export class KeyReader {
  readonly #prefix: string;
  #afterPrefix = false;
  #pasting = false;

  constructor(prefix: string) {
    this.#prefix = prefix;
  }

  read(chunk: Buffer): KeyEvent[] {
    const events: KeyEvent[] = [];
    let data = "";
    const flush = (): void => {
      if (data) events.push({ kind: "data", bytes: Buffer.from(data, "latin1") });
      data = "";
    };
    for (const token of tokensOf(chunk)) {
      if (token === PASTE_START || token === PASTE_END) this.#pasting = token === PASTE_START;
      const isText = token.charCodeAt(0) >= 0x20;
      const key = this.#pasting ? undefined : isText ? token[0] : plainKey(token);
      if (key === undefined) data += token;
      else if (!this.#afterPrefix) {
        this.#afterPrefix = key === this.#prefix;
        if (!this.#afterPrefix) data += token;
      } else {
        this.#afterPrefix = false;
        if (key === this.#prefix) data += token;
        else {
          flush();
          events.push({ kind: "command", key });
          if (isText) data = token.replace(/^.[\x80-\xbf]*/, "");
        }
      }
    }
    flush();
    return events;
  }
}
