import { fromSubcommand, hasOption, type Invocation, operands, wordSet } from "./invocation.ts";
import { namesSecret } from "./secret-names.ts";
import { TOOL_READS } from "./tool-reads.ts";

/** No argument makes one of these write a file or run another program. */
const ALWAYS = wordSet(`
  ls ll pwd cd pushd popd dirs cat tac head tail wc nl grep egrep fgrep zgrep cut tr column comm diff cmp rev fold paste
  join expand unexpand fmt numfmt expr echo seq true false sleep clear which whereis type whoami id groups uname arch
  nproc uptime free df du stat ps pgrep pidof pstree top htop vmstat iostat mpstat lsof lsblk lscpu lsmod lspci lsusb
  findmnt netstat w who last basename dirname realpath readlink md5sum sha1sum sha256sum sha512sum shasum b2sum cksum od
  hexdump strings readelf zcat bzcat xzcat zipinfo locale getconf lsb_release sw_vers tty cal help whatis apropos
  fi done }
`);

const VERSIONED = wordSet(`
  node npm pnpm yarn bun deno python python3 pip pip3 uv poetry ruby gem bundle perl php composer java javac mvn gradle go
  rustc cargo rustup dotnet gcc g++ cc clang make cmake ninja git docker podman kubectl helm terraform psql sqlite3 mysql
  redis-cli curl wget tsc bash zsh gh aws gcloud az pytest ruff eslint ssh tmux vim
`);
/** To most others `-v` means verbose, and to some `-V` does. */
const SHORT_VERSION =
  /^((node|npm|pnpm|yarn|bun|ruby|perl|php|tsc|docker|gcc) -v|(python3?|pip3?|rustc|cargo|ssh) -V|javac? -version)$/;

type Check = (args: string[]) => boolean;

const only =
  (pattern: RegExp): Check =>
  (args) =>
    args.every((arg) => pattern.test(arg));
const none =
  (pattern: RegExp): Check =>
  (args) =>
    !args.some((arg) => pattern.test(arg));

const SED_PLACE = String.raw`(\d+|\$|/[^/\\[\n]*/)`;
/** Printing, dropping and replacing lines. The commands and flags that write or run are not among them. */
const SED_SCRIPT = new RegExp(
  String.raw`^(${SED_PLACE}(,${SED_PLACE})?)?([pdq=]|s([/|#])(\\.|(?!\6)[^\\\n])*\6(\\.|(?!\6)[^\\\n])*\6[gpI\d]*)$`,
);

function sed(args: string[]): boolean {
  const [script = ""] = operands(args);
  // In a bracket the delimiter is an ordinary character, so sed would end the pattern later than this does.
  if (!only(/^[^-]|^-[nEr]+$/)(args) || script.length > 500 || /\[[^\]]*[/|#]|\[\^?\]|\[[.=]/.test(script))
    return false;
  return SED_SCRIPT.test(script) || script.split(/; ?/).every((part) => !part.includes("/") && SED_SCRIPT.test(part));
}

function awk(args: string[]): boolean {
  const rest = fromSubcommand(args, /^-[Fv]$/);
  const [program = ""] = rest;
  // After `print`, a `>` is a redirection.
  const printsAt = program.includes("print") ? program.indexOf("print") : program.length;
  return (
    none(/^-[^Fv]/)(args) &&
    !/system|getline|ENVIRON|ARGV|@|\\\n|(?<!\|)\|(?!\|)/.test(program) &&
    !program.includes(">", printsAt)
  );
}

/** With `-v`, a subscript is evaluated. */
const test = none(/^-v$/);

/** These only read unless their arguments say otherwise, so the arguments must be known. */
const DEPENDS = new Map<string, Check>(
  Object.entries({
    ...TOOL_READS,
    sed,
    awk,
    test,
    "[": test,
    // zsh ties some lower-case names, such as `path`, to the environment.
    for: ([name = "", keyword]) => /^[a-z]{1,8}$/.test(name) && !name.endsWith("path") && keyword === "in",
    find: none(/^-(exec|ok|delete|fprint|fls)/),
    command: (args) => args[0] === "-v",
    fd: (args) => !hasOption(args, "xX", "exec", "exec-batch"),
    rg: (args) => !hasOption(args, "", "pre", "hostname-bin"),
    jq: none(/(?<![.\w"])env\b|\$ENV/),
    sort: (args) => !hasOption(args, "o", "output", "compress-program"),
    uniq: (args) => args.filter((arg) => !/^-./.test(arg)).length <= 1,
    xxd: (args) => fromSubcommand(args, /^-[cgls]$/).length <= 1 && !args.includes("-"),
    base64: (args) => !hasOption(args, "o", "output"),
    tree: (args) => !hasOption(args, "oR"),
    file: (args) => !hasOption(args, "C", "compile"),
    less: (args) => !hasOption(args, "oO", "log-file", "LOG-FILE") && none(/^\+/)(args),
    more: none(/^\+/),
    man: none(/^-/),
    tar: ([mode = "", ...rest]) => /^-?(?=.*t)[tvzjJf]+$/.test(mode) && none(/^-|:/)(rest),
    unzip: ([mode = "", ...rest]) => /^-[ltv]$/.test(mode) && none(/^-/)(rest),
    printf: (args) => !args[0]?.startsWith("-"),
    printenv: (args) => operands(args).length > 0 && !args.some((name) => namesSecret(`$${name}`)),
    date: (args) =>
      args.every((arg, at) => /^(\+|-[uRd]$|-I|--(utc|iso|rfc|date=))/.test(arg) || args[at - 1] === "-d"),
    hostname: only(/^-[fisI]$/),
    history: only(/^\d+$/),
    jobs: only(/^-[lprs]+$/),
    alias: none(/=/),
    ulimit: only(/^-[a-zA-Z]+$/),
    umask: only(/^-S$/),
    mount: only(/^-l$/),
    crontab: (args) => args.join(" ") === "-l",
    dmesg: only(/^-[THkxe]+$/),
    sysctl: only(/^(-[an]|\w[\w.]*)$/),
    ss: (args) => !hasOption(args, "KD", "kill", "diag"),
    ip: (args) =>
      /^(-(4|6|s|c|br|brief|j) )*(a|addr|address|l|link|r|route|neigh)( (show|list|get)( [\w. ]+)?)?$/.test(
        args.join(" "),
      ),
    ifconfig: (args) => args.length <= 1,
    journalctl: none(/^--(vacuum|rot|flu|syn|rel|sma|setup|upd|cursor-)/),
    "nvidia-smi": only(/^(-[Lq]|--(query-|format=).*)$/),
  } satisfies Record<string, Check>),
);

export function onlyReads({ program, args, words, launchers }: Invocation): boolean {
  const launcher = launchers.join(" ");
  if (program !== words[0]?.text) return false;
  // xargs adds arguments that cannot be seen.
  if (/^xargs( -[0r]| -n ?\d+)*$/.test(launcher)) return ALWAYS.has(program);
  if (!/^(timeout \d+[sm]?)?$/.test(launcher)) return false;
  if (ALWAYS.has(program) || SHORT_VERSION.test([program, ...args].join(" "))) return true;
  if (VERSIONED.has(program) && args.length === 1 && /^--(version|help)$/.test(args[0] as string)) return true;
  // A wildcard at the start of a word can expand to a file whose name is an option.
  const unknown = words.slice(1).some(({ expands, globs, text }) => expands || (globs && /^[^\w./]/.test(text)));
  return (!unknown || program === "for") && (DEPENDS.get(program)?.(args) ?? false);
}
