const PREVIEW_MAX_CHARS = 80;

const NAMED_SECRET =
  /((?:key|token|secret|pass(?:word|wd)?)\w*["']?(?:\s*[=:]\s*|\s+)|bearer\s+|basic\s+|\s-u\s*|\b(?:mysql\w*|sshpass)\b[^;|&]*?\s-p\s*)(?:"[^"]*"?|'[^']*'?|\S+)/gi;
const URL_PASSWORD = /(:\/\/[^\s:/]*:)[^\s@]+(?=@)/g;
const RANDOM_LOOKING = /[\w+=-]{20,}/g;

/** The start of an input, fit for an error message that may end up in a log. It hides too much rather than too little. */
export function preview(input: string): string {
  const hidden = input
    .slice(0, 8 * PREVIEW_MAX_CHARS)
    .replace(NAMED_SECRET, "$1[redacted]")
    .replace(URL_PASSWORD, "$1[redacted]")
    .replace(RANDOM_LOOKING, "[redacted]")
    .replace(/[\p{Cc}\p{Cf}]/gu, " ");
  return (hidden.length > PREVIEW_MAX_CHARS ? `${hidden.slice(0, PREVIEW_MAX_CHARS)}…` : hidden).toWellFormed();
}
