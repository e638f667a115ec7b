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

/** These are told by what stands before them. */
const LABELLED: readonly Shape[] = [
  atLeast(8, /ization: {0,4}(?:Bearer|Basic|token) ([\w.~+/=-]*)/gi),
  atLeast(8, /(?:SECRET|TOKEN|PASSWORD|_KEY|secret_access_key ?)= ?["']?([\w+/][^\0- "']*|$)/g),
  // The password in a URL. What is only digits so far is more likely a port.
  { pattern: /:\/\/[^\0- :/@]{0,256}:((?!\d+$)[^\0- /@]+)/g, whole: (_, next) => next === "@" },
  // A private key's body, as lines or inside a JSON string
  atLeast(
    16,
    /BEGIN [A-Z ]{0,16}PRIVATE KEY-----(?:\n|\\n)((?:[A-Za-z\d+/=]{16,}|[A-Za-z\d+/=]+(?=(?:\n|\\n)-|\n?$)|\n|\\n| ){0,1024})/g,
  ),
];

const TOKEN_MIN_CHARS = 20;
const IN_WORD = Uint8Array.from({ length: 256 }, (_, code) => Number(/[\w.-]/.test(String.fromCharCode(code))));
const ANY_TOKEN = new RegExp(TOKENS.map(({ pattern }) => pattern.source).join("|"));

/** Calls `search` with each shape, and each stretch of the text in which it could match. */
export function forEachShape(text: string, search: (shape: Shape, stretch: string, offset: number) => void): void {
  for (const shape of LABELLED) search(shape, text, 0);
  const { length } = text;
  // Only a long word, or the last, can be a token. Looking back from where one would end skips most characters.
  for (let from = 0; from < length; ) {
    let end = Math.min(from + TOKEN_MIN_CHARS, length);
    let start = end;
    while (start > from && IN_WORD[text.charCodeAt(start - 1)] === 1) start--;
    if (start > from) {
      from = start;
      continue;
    }
    while (end < length && IN_WORD[text.charCodeAt(end)] === 1) end++;
    const word = text.slice(from, end);
    if (ANY_TOKEN.test(word)) for (const shape of TOKENS) search(shape, word, from);
    from = end;
  }
}

/** What the patterns above must see whole before they match at all. */
const PREFIXES = [
  "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ npm_ hf_ rk_live_ rk_test_ sk_live_ sk_test_",
  "baton_root_ baton_key_ baton_join_ baton_sidecar_ baton_grant_",
  "glpat- xoxa- xoxb- xoxe- xoxp- xoxr- xoxs- sk- AKIA ASIA AIza eyJ",
].flatMap((line) => line.split(" "));
const TAIL_CHARS = 512;

/** The last word of the text, if it may be the start of a prefix or the first digits of a URL's password. */
export function shapeOpening(text: string): string | undefined {
  const tail = text.slice(-TAIL_CHARS);
  const word = /\b[a-z]\w{0,15}$/i.exec(tail)?.[0];
  if (word && PREFIXES.some((prefix) => prefix.startsWith(word))) return word;
  return /:\/\/[^\0- :/@]{0,256}:(\d+)$/.exec(tail)?.[1];
}
