// A shell may be what reads these, so none has a character that would there run or overwrite anything that matters.

const ARITHMETIC = /^\(*-?\d[\d.]*\)*( *(\*\*|\/\/|[-+*/%]|==) *\(*-?\d[\d.]*\)*)*$/;
const ARGUMENTS = String.raw`\(([\w.+*/ ,[\]-]|"[^"\\$\x60!]*"|'[^'\\]*')*\)`;
const INSPECTS = String.raw`print|len|type|dir|repr|help|str|sum|min|max|sorted|isinstance|console\.log|Object\.keys|JSON\.stringify`;
const SUMMARISES = String.raw`\w+\.(head|tail|describe|info|keys|items|values)|os\.(getcwd|listdir)|process\.cwd`;
const INSPECTION = new RegExp(`^(${INSPECTS}|${SUMMARISES})${ARGUMENTS}$`);
const ATTRIBUTE =
  /^\w+\.(shape|columns|dtypes|length|__(version|file|doc)__)$|^(sys|process)\.(version|platform|path)$/;
const DATABASE_COMMAND =
  /^(\\(d[a-zA-Z]{0,2}\+?|l\+?|q|x|\?|conninfo|timing)( [\w.]+)?|\.(tables|schema|indexes|databases|help|exit|quit)( \w+)?)$/;
const DEBUGGER_COMMAND =
  /^((exit|quit)\(\)|(bt|backtrace)( full)?|where|up|down|(list|frame)( \d+)?|(p|pp|print|ptype) [\w.]+|info (locals|args|break(points)?|threads|registers|frame))$/;
const QUERY = /^(select|show|describe|explain select) ([\w .,*=()+/-]|[<>]=? *\d+(?![\w./])|'[\w %@.:-]*')+;?$/i;
const QUERY_CALLS =
  /^(count|sum|avg|min|max|now|version|length|lower|upper|coalesce|round|date|date_trunc|current_database|in|from|and|or|where|exists|join)$/i;

/** A question to a REPL, a debugger or a database, which changes nothing. */
export function onlyAsks(line: string): boolean {
  // To a shell, a second line is a second command.
  if (line.length > 2000 || /[\r\n]/.test(line)) return false;
  if ([ARITHMETIC, INSPECTION, ATTRIBUTE, DATABASE_COMMAND, DEBUGGER_COMMAND].some((form) => form.test(line))) {
    return !/environ|process\.env/.test(line);
  }
  if (!QUERY.test(line) || /\b(into|update|delete|insert|drop|truncate|alter|create|exec|grant)\b/i.test(line))
    return false;
  return [...line.matchAll(/(\w*) *\(/g)].every(([, name = ""]) => QUERY_CALLS.test(name));
}
