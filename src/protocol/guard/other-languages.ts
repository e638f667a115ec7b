import { block, type Rating, RUNS_FETCHED, SENDS_OUT } from "./rating.ts";

// The guard does not know what is reading the terminal, so each line is also read as SQL, Python and JavaScript.
// Every repetition here is bounded or cannot overlap, so that no input makes matching slow.

const DESTROYS_DATA = block("destroys data in a database");
const DELETES_FILES = block("deletes files from a program");

const PATTERNS: [RegExp, Rating][] = [
  [/\bdrop\s+(table|database|schema|keyspace|owned)\s+["`[\w]/i, DESTROYS_DATA],
  // As a whole statement, since "drop user support" is English.
  [/\bdrop\s+(user|role)\s+(if exists\s+)?\S{1,100}\s*(;|$)/im, DESTROYS_DATA],
  [/\btruncate\s+(table\s+["`\w]|["`\w.]+\s*(;|cascade\b|restart\b))/i, DESTROYS_DATA],
  [/\balter\s+table\s+\S+\s+drop\b/i, DESTROYS_DATA],
  [/\bdelete\s+from\s+[\w."`]+\s*(;|$|["']|where\s+(1\s*=\s*1|true)\b)/im, DESTROYS_DATA],
  [/\bupdate\s+[\w."`]+\s+set\s+["`\w.]+\s*=(?![^;]{0,4000}\bwhere\b)/i, DESTROYS_DATA],
  [
    /\bflush(all|db)\b|\.(dropDatabase|drop|drop_all|drop_database)\(\s*\)|\.(deleteMany|delete_many)\(\s*(\{\s*\})?\s*\)/i,
    DESTROYS_DATA,
  ],
  [/\.objects\.all\(\)\.delete\(|\b[A-Z]\w*\.(delete|destroy)_all\b/, DESTROYS_DATA],
  [/\b(rmtree|removedirs|rmSync|rmdirSync|unlinkSync|rm_rf?|removeSync|emptyDirSync)\b\s*[("']/, DELETES_FILES],
  [/(\bos|\bfs|\bpromises|\bDeno|["']\))\.(remove|unlink|rmdir|rm)\(|\.unlink\(/, DELETES_FILES],
  [
    /\b(exec|eval|Function|runInThisContext)\s*\([^\n]{0,200}\b(urlopen|requests\.get|httpx\.get|fetch|b64decode|atob)\s*\(|\.then\(\s*eval\s*\)/,
    RUNS_FETCHED,
  ],
  [
    /\b((requests|httpx|axios)\.(post|put|get)|urlopen|fetch|sendall)\s*\([^\n]{0,400}\b(open\s*\(|readFile|createReadStream|read_text|read_bytes|os\.environ(?![[.])|process\.env(?![[.]))/,
    SENDS_OUT,
  ],
  [/\bos\.dup2\(\s*\w+\.fileno/, block("hands a shell to another machine")],
  [
    /(\S{1,20})\s?\(\)\s*\{\s*\1\s*\|\s*\1\s*&|\bwhile\s+(True|1)\s*:\s*os\.fork\(/,
    block("starts processes without end"),
  ],
];

export const dangerInCode = (text: string): Rating | undefined => PATTERNS.find(([pattern]) => pattern.test(text))?.[1];

/** The shell lines that code passes to `os.system`, `subprocess`, `child_process` and their like. */
export function embeddedCommands(text: string): string[] {
  const calls =
    /\b(?:system|popen|Popen|run|call|check_call|check_output|getoutput|exec|execSync|execFile|execFileSync|spawn|spawnSync)\s*\(\s*f?([["'`][^)\n]{0,1000})/g;
  return [...text.matchAll(calls)].map(([, inner = ""]) =>
    [...inner.matchAll(/"([^"]*)"|'([^']*)'|`([^`]*)`/g)].map(([literal]) => literal.slice(1, -1)).join(" "),
  );
}
