import type { Finding } from "./searchable.ts";

/**
 * Credentials that can be told by their look. Each pattern also matches the start of one, so that a credential that is
 * still arriving can be held back. A first group marks the secret part of a match, and always runs to its end.
 */
type Shape = {
  pattern: RegExp;
  /** Whether the secret part is long enough to be one, given the character after it. */
  whole(secret: string, next: string): boolean;
};

const atLeast = (chars: number, pattern: RegExp): Shape => ({ pattern, whole: (secret) => secret.length >= chars });

/** Each is one word of at least `TOKEN_MIN_CHARS`. */
const TOKENS: readonly Shape[] = [
  // GitHub, GitLab, npm, Hugging Face and Stripe
  atLeast(
    24,
    /(?:gh[pousr]|github_pat|npm(?!_[a-z]+_)|hf(?!_[a-z]+_)|[rs]k_(?:live|test))_(?![a-z]+[_-][a-z]+\b)[\w-]*/g,
  ),
  atLeast(24, /baton_(?:root|key|join|sidecar|grant)_[\w-]*/g),
  atLeast(20, /(?:glpat|xox[abeprs])-[\w-]*/g),
  // OpenAI and Anthropic. "task-runner" is not one.
  atLeast(23, /(?<![a-z])sk-[\w-]*/g),
  // AWS and Google
  atLeast(20, /A[KS]IA[A-Z\d]*/g),
  atLeast(39, /AIza[\w-]*/g),
  { pattern: /eyJ[\w-]*(?:\.[\w-]*){0,2}/g, whole: (secret) => secret.length >= 30 && secret.includes(".") },
];

/** These are told by what stands before them. Each is looked for only if one of its `signs` is there, which is quicker to see. */
const LABELLED: readonly (Shape & { signs: string[] })[] = [
  { signs: ["zation:", "ZATION:"], ...atLeast(8, /ization: {0,4}(?:Bearer|Basic|token) ([\w.~+/=-]*)/gi) },
  {
    signs: ["="],
    ...atLeast(8, /(?:SECRET|TOKEN|PASSWORD|_KEY|secret_access_key ?)= ?["']?([\w+/][^\0- "']*|$)/g),
  },
  // The password in a URL. What is only digits so far may be a port.
  { signs: ["@"], pattern: /:\/\/[^\0- :/@]{0,256}:((?!\d+$)[^\0- /@]+)/g, whole: (_, next) => next === "@" },
  // A private key's body, as lines or inside a JSON string
  {
    signs: ["Y-----"],
    ...atLeast(
      16,
      /BEGIN [A-Z ]{0,16}PRIVATE KEY-----(?:\n|\\n)((?:[A-Za-z\d+/=]{16,}|[A-Za-z\d+/=]+(?=(?:\n|\\n)-|\n?$)|\n|\\n| ){0,1024})/g,
    ),
  },
];

const TOKEN_MIN_CHARS = 20;
const TAIL_CHARS = 2048;
const IN_WORD = Uint8Array.from({ length: 256 }, (_, code) => Number(/[\w.-]/.test(String.fromCharCode(code))));
const ANY_TOKEN = new RegExp(TOKENS.map(({ pattern }) => pattern.source).join("|"));

export function findShapes(text: Buffer): Finding[] {
  const tailAt = Math.max(0, text.length - TAIL_CHARS);
  const tail = text.toString("latin1", tailAt);
  const findings = opening(tail, text.length);
  const search = ({ pattern, whole }: Shape, stretch: string, offset: number): void => {
    pattern.lastIndex = 0;
    for (let match = pattern.exec(stretch); match; match = pattern.exec(stretch)) {
      const secret = match[1] ?? match[0];
      const to = offset + pattern.lastIndex;
      const unfinished = !whole(secret, String.fromCharCode(text[to] ?? 0));
      if (!secret || (unfinished && to < text.length)) continue;
      const wholeAt = (chars: number): boolean => whole(secret.slice(0, chars), "");
      const harmless = unfinished && secret.length <= publicPrefixChars(secret) && match[1] === undefined;
      findings.push({ from: to - secret.length, to, unfinished, harmless, wholeAt });
    }
  };
  let all: string | undefined;
  for (const shape of LABELLED) {
    if (shape.signs.some((sign) => text.includes(sign))) {
      all ??= text.toString("latin1");
      search(shape, all, 0);
    } else search(shape, tail, tailAt); // The sign may be yet to come.
  }
  for (let from = nextLongWord(text, 0); from < text.length; ) {
    let end = from;
    while (end < text.length && IN_WORD[text[end] as number] === 1) end++;
    const word = all?.slice(from, end) ?? text.toString("latin1", from, end);
    if (ANY_TOKEN.test(word)) for (const shape of TOKENS) search(shape, word, from);
    from = nextLongWord(text, end);
  }
  return findings;
}

/** Only a long word, or the last, can be a token. Looking back from where one would end skips most characters. */
function nextLongWord(text: Buffer, after: number): number {
  const { length } = text;
  const inWord = IN_WORD;
  let from = after;
  // Everything from `from` up to here is already known to be in a word.
  for (let checked = from; from < length; ) {
    const end = Math.min(from + TOKEN_MIN_CHARS, length);
    let start = end;
    while (start > checked && inWord[text[start - 1] as number] === 1) start--;
    if (start === checked) break;
    from = start;
    checked = end;
  }
  return from;
}

/** What the patterns above must see whole before they match at all. */
const PREFIXES = [
  "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ npm_ hf_ rk_live_ rk_test_ sk_live_ sk_test_",
  "baton_root_ baton_key_ baton_join_ baton_sidecar_ baton_grant_",
  "glpat- xoxa- xoxb- xoxe- xoxp- xoxr- xoxs- sk- AKIA ASIA AIza eyJ",
].flatMap((line) => line.split(" "));

/** How much of a value's start only says what kind it is: one of those prefixes, or the scheme of a URL. */
export const publicPrefixChars = (value: string): number =>
  (PREFIXES.find((prefix) => value.startsWith(prefix)) ?? /^[a-z]{2,12}:\/\//.exec(value)?.[0] ?? "").length;

/** The last word, if it may be the start of a prefix or the first digits of a URL's password. */
function opening(tail: string, to: number): Finding[] {
  const word = /\b[a-z]\w{0,15}$/i.exec(tail.slice(-32))?.[0];
  if (word && PREFIXES.some((prefix) => prefix.startsWith(word))) {
    return [{ from: to - word.length, to, unfinished: true, harmless: true }];
  }
  const [, name = "", digits] = /:\/\/([^\0- :/@]{0,256}):(\d+)$/.exec(tail) ?? [];
  const isPort = /^localhost$|\./.test(name);
  return digits ? [{ from: to - digits.length, to, unfinished: true, harmless: isPort }] : [];
}
