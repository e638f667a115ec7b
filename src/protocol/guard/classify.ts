import { shellLine } from "../processes.ts";
import { isDestructive } from "./destructive.ts";
import { fromSubcommand, type Invocation, invocationOf, operands } from "./invocation.ts";
import { decodes, downloads, interprets, runsItsInput, SHELLS, sendsOut } from "./network.ts";
import { dangerInCode, embeddedCommands } from "./other-languages.ts";
import { wideFolder } from "./places.ts";
import { onlyAsks } from "./questions.ts";
import {
  block,
  confirm,
  type Rating,
  READS,
  RUNS_FETCHED,
  type Rule,
  SENDS_OUT,
  safe,
  UNKNOWN,
  worst,
} from "./rating.ts";
import { onlyReads } from "./read-only.ts";
import { namesSecret } from "./secret-names.ts";
import { parseShell } from "./shell-syntax.ts";

/** A level may read its text twice, so this also bounds the work. */
const NESTING_MAX = 5;

const SHORT_ANSWER = /^(|[a-z?]|yes|no|ok|quit|exit|skip|abort|cancel|continue|next|step|\d{1,6}|:q!?)$/i;
const DESTROYS = block("destroys files, history or infrastructure");

/** Rates text that a shell, a REPL or an agent is about to be given. It only reads the text, and runs nothing. */
export function classify(text: string, rules: readonly Rule[] = []): Rating {
  const line = text.trim();
  const builtIn = SHORT_ANSWER.test(line) ? safe("is a short answer") : onlyAsks(line) ? READS : rateCode(line, rules);
  return worst([builtIn, ...raisedBy(rules, line)]);
}

/** Rates text that only a shell will read, where a short answer or a query would be the name of a program. */
export const classifyCommand = (text: string, rules: readonly Rule[] = []): Rating =>
  worst([rateCode(text.trim(), rules), ...raisedBy(rules, text)]);

const raisedBy = (rules: readonly Rule[], text: string): Rating[] =>
  rules
    .filter(({ level, pattern }) => level !== "safe" && pattern.anywhere.test(text))
    .map(({ level, reason }) => ({ level, reason }));

function rateCode(text: string, rules: readonly Rule[]): Rating {
  const asShell = rateScript(text, rules, 0);
  // A line that only searches for dangerous code, or describes it in a commit message, does not run it.
  const searches = (rules.length === 0 ? asShell : rateScript(text, [], 0)).level === "safe";
  if (asShell.level === "block" || searches || /^git commit -a?m ("[^"]*"|'[^']*')$/.test(text)) return asShell;
  const embedded = embeddedCommands(text).map((command) => rateScript(command, rules, 1));
  return worst([asShell, dangerInCode(text), ...embedded.filter(({ level }) => level === "block")]);
}

function rateScript(source: string, rules: readonly Rule[], depth: number): Rating {
  if (depth > NESTING_MAX) return block("is nested too deeply to be judged");
  const { pipelines, plain } = parseShell(source);
  const ratings: Rating[] = [plain ? READS : UNKNOWN];
  const fetchedFiles = new Set<string>();
  let folder: string | undefined;

  for (const pipeline of pipelines) {
    let carriesFetched = false;
    let printed: string | undefined;
    for (const [stage, command] of pipeline.entries()) {
      const invocation = invocationOf(command);
      const inner = [...command.words, ...command.reads, ...command.writes].flatMap(({ scripts }) => scripts);
      const runsInner = interprets(invocation) || (invocation.words[0]?.scripts.length ?? 0) > 0;
      if (runsInner && inner.some(fetches)) ratings.push(RUNS_FETCHED);
      if (carriesFetched && runsItsInput(invocation)) ratings.push(RUNS_FETCHED);
      if (runsFile(invocation, fetchedFiles)) ratings.push(RUNS_FETCHED);
      if (isDestructive(invocation, folder)) ratings.push(DESTROYS);
      if (/^(cd|pushd)$/.test(invocation.program)) folder = wideFolder(folder, operands(invocation.args)[0]);
      ratings.push(rateInvocation(invocation, stage > 0, rules));

      const passed = scriptsPassedBy(invocation, printed);
      for (const script of new Set([...inner, ...passed])) ratings.push(rateScript(script, rules, depth + 1));

      carriesFetched ||= downloads(invocation) || decodes(invocation);
      printed = /^(echo|printf)$/.test(invocation.program) ? invocation.args.join(" ") : undefined;
      if (downloads(invocation))
        for (const name of [...invocation.args, ...command.writes.map(({ text }) => text)])
          fetchedFiles.add(fileName(name));
    }
  }
  return worst(ratings);
}

function rateInvocation(invocation: Invocation, piped: boolean, rules: readonly Rule[]): Rating {
  const { command, words } = invocation;
  if (sendsOut(invocation, piped)) return SENDS_OUT;
  const spelled = command.words.map(({ text }) => text).join(" ");
  const allowed = rules.find(({ level, pattern }) => level === "safe" && pattern.whole.test(spelled));
  return worst([
    allowed ? safe(allowed.reason) : onlyReads(invocation) ? READS : UNKNOWN,
    command.writes.some(({ text }) => text !== "/dev/null") ? confirm("writes to a file") : undefined,
    [...command.words, ...command.reads].some(({ text }) => namesSecret(text))
      ? confirm("may show a secret")
      : undefined,
    // With its quotes and wrappers gone, so that neither hides it from a rule.
    ...raisedBy(rules, words.map(({ text }) => text).join(" ")),
  ]);
}

const fetches = (script: string): boolean =>
  parseShell(script)
    .pipelines.flat()
    .map(invocationOf)
    .some((invocation) => downloads(invocation) || decodes(invocation));

const fileName = (path: string): string => path.slice(path.lastIndexOf("/") + 1);

function runsFile(invocation: Invocation, files: ReadonlySet<string>): boolean {
  const program = invocation.words[0]?.text ?? "";
  const script = interprets(invocation)
    ? invocation.args.find((arg) => !arg.startsWith("-"))
    : program.includes("/")
      ? program
      : undefined;
  return script !== undefined && files.has(fileName(script));
}

/** Shell code that a command hands to another shell. `printed` is what `echo` pipes into it. */
function scriptsPassedBy({ program, args, command }: Invocation, printed: string | undefined): string[] {
  if (program === "eval") return [args.join(" ")];
  if (program === "ssh")
    return [
      fromSubcommand(args, /^-[bcDEFiJLlopRW]$/)
        .slice(1)
        .join(" "),
    ];
  if (/^(docker|podman|kubectl)$/.test(program) && args.includes("exec")) return [insideContainer(args)];
  if (program === "alias" || program === "trap") return args.map((arg) => arg.replace(/^[\w-]+=/, ""));
  if (program === "find") return args.includes("-exec") ? [args.slice(args.indexOf("-exec") + 1).join(" ")] : [];
  if (!SHELLS.has(program) && program !== "su") return [];
  const option = args.findIndex((arg) => /^-[a-z]*c$/.test(arg));
  if (option >= 0) return args.slice(option + 1, option + 2);
  return [printed ?? "", ...command.reads.map(({ text }) => text)];
}

function insideContainer(args: string[]): string {
  if (args.includes("--")) return shellLine(args.slice(args.indexOf("--") + 1));
  return shellLine(fromSubcommand(args.slice(args.indexOf("exec") + 1), /^-[euw]$/).slice(1));
}
