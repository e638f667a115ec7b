import type { Environment } from "../../protocol/fields.ts";
import { UsageError } from "../exit.ts";

// Not util.parseEnv: on Node 20 it joins a blank-looking or mistyped line to the next name, and so loses that variable.

const NOTHING = /[^\S\n]*(?:#.*)?(?:\n|$)/;
const NAME = /[^\S\n]*(?:export[ \t]+)?(?<name>[\w.-]+)[^\S\n]*=/;
const QUOTED = /[ \t]*(?:"(?<double>(?:\\[\s\S]|[^"\\])*)"|'(?<single>[^']*)')/;
const BARE = /(?![ \t]*["'])(?<bare>(?:\S|[^\S\n]+(?=[^\s#]))*)/;
const ENTRY = `(?:${NAME.source}(?:${QUOTED.source}|${BARE.source}))?${NOTHING.source}`;

const ESCAPES: Record<string, string> = { "\\n": "\n", '\\"': '"', "\\\\": "\\" };

/** The variables of a .env file. Nothing in a value is expanded. */
export function parseEnvFile(content: string, path: string): Environment {
  const text = content.replace(/\r\n?/g, "\n");
  const entry = new RegExp(ENTRY, "y");
  const variables = new Map<string, string>();
  while (entry.lastIndex < text.length) {
    const start = entry.lastIndex;
    const groups = entry.exec(text)?.groups;
    if (!groups) {
      // The line is not quoted, since it may hold a key.
      const line = text.slice(0, start).split("\n").length;
      throw new UsageError(`${path}, line ${line}: expected NAME=value, with any quotes closed, or a # comment.`);
    }
    const { name, double, single, bare = "" } = groups;
    if (name) variables.set(name, double?.replace(/\\./g, (pair) => ESCAPES[pair] ?? pair) ?? single ?? bare.trim());
  }
  return Object.fromEntries(variables);
}
