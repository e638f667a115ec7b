/**
 * Credentials that can be told by their look. Each pattern also matches the start of one, so that a credential that is
 * still arriving can be held back. A first group marks the secret part of a match, and always runs to its end.
 */
export type Shape = {
  pattern: RegExp;
  /** Whether the secret part is long enough to be one, given the character after it. */
  whole(secret: string, next: string): boolean;
};

const atLeast = (chars: number, pattern: RegExp): Shape => ({ pattern, whole: (secret) => secret.length >= chars });

export const SHAPES: readonly Shape[] = [
  // GitHub, GitLab, npm, Hugging Face, Stripe and Baton
  atLeast(
    24,
    /(?:gh[pousr]|github_pat|npm(?!_[a-z]+_)|hf(?!_[a-z]+_)|[rs]k_(?:live|test)|baton_[a-z]+)_(?![a-z]+[_-][a-z]+\b)[\w-]*/g,
  ),
  atLeast(20, /(?:glpat|xox[abeprs])-[\w-]*/g),
  // OpenAI and Anthropic. "task-runner" is not one.
  atLeast(23, /(?<![a-z])sk-[\w-]*/g),
  // AWS and Google
  atLeast(20, /A[KS]IA[A-Z\d]*/g),
  atLeast(39, /AIza[\w-]*/g),
  { pattern: /eyJ[\w-]*(?:\.[\w-]*){0,2}/g, whole: (secret) => secret.length >= 30 && secret.includes(".") },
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
