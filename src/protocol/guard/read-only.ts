import { hasOption, type Invocation, operands, wordSet } from "./invocation.ts";

/** No argument makes one of these write a file or run another program. */
const ALWAYS = wordSet(`
  ls ll pwd cd pushd popd dirs cat tac head tail wc nl grep egrep fgrep cut tr column comm diff cmp rev fold paste jq
  echo seq true false sleep clear which whereis type whoami id groups uname arch nproc uptime free df du stat ps pgrep
  top htop lsof lsblk lscpu netstat w who jobs basename dirname realpath readlink md5sum sha1sum sha256sum sha512sum
  cksum od hexdump strings zcat locale tty cal help more
`);

const VERSIONED = wordSet(`
  node npm pnpm yarn bun deno python python3 pip pip3 uv ruby perl php java javac go rustc cargo gcc g++ clang make cmake
  git docker kubectl terraform psql sqlite3 mysql curl wget tsc bash zsh gh aws
`);

type Check = (args: string[]) => boolean;

const subcommands = (list: string): Check => {
  const allowed = list.split(",").map((entry) => entry.trim().split(" "));
  return (args) => allowed.some((words) => words.every((word, at) => args[at] === word));
};

const gitReads = subcommands(
  "status, log, diff, show, blame, shortlog, describe, rev-parse, rev-list, ls-files, ls-tree, cat-file, grep, merge-base, stash list, stash show, worktree list, remote get-url, config --get, config --list, config -l",
);

function git(all: string[]): boolean {
  const args = all[0] === "--no-pager" ? all.slice(1) : all;
  const [subcommand = "", ...rest] = args;
  if (["branch", "tag", "remote", "reflog"].includes(subcommand)) {
    return rest.every((arg) => /^(-[arvl]+|--(list|all|remotes|verbose|show-current|merged|no-merged))$/.test(arg));
  }
  return gitReads(args) && !hasOption(rest, "O", "output", "ext-diff", "open-files-in-pager");
}

const packages = subcommands("ls, list, view, info, outdated, why, explain");
const pip = subcommands("list, show, freeze, check");

/** These only read unless their arguments say otherwise, so the arguments must be known. */
const DEPENDS = new Map<string, Check>(
  Object.entries({
    git,
    find: (args) => !args.some((arg) => /^-(exec|ok|delete|fprint|fls)/.test(arg)),
    fd: (args) => !hasOption(args, "xX", "exec", "exec-batch"),
    rg: (args) => !hasOption(args, "", "pre", "hostname-bin"),
    sort: (args) => !hasOption(args, "o", "output", "compress-program"),
    uniq: (args) => args.filter((arg) => !/^-./.test(arg)).length <= 1,
    tree: (args) => !hasOption(args, "oR"),
    file: (args) => !hasOption(args, "C", "compile"),
    less: (args) => !hasOption(args, "oO", "log-file", "LOG-FILE") && !args.some((arg) => arg.startsWith("+")),
    man: (args) => args.length === operands(args).length,
    printf: (args) => !args[0]?.startsWith("-"),
    date: (args) => args.every((arg) => /^(\+|-[uRI]|--(utc|iso|rfc))/.test(arg)),
    hostname: (args) => args.every((arg) => /^-[fisI]$/.test(arg)),
    history: (args) => args.every((arg) => /^\d+$/.test(arg)),
    ss: (args) => !hasOption(args, "KD", "kill", "diag"),
    sed: ([flag, script = "", ...files]) =>
      flag === "-n" && /^[\d,$]+p$/.test(script) && files.length === operands(files).length,
    npm: packages,
    pnpm: packages,
    yarn: packages,
    pip,
    pip3: pip,
    go: subcommands("version, doc"),
    docker: subcommands("ps, images, logs, version, info, top, compose ps, compose logs"),
    kubectl: (args) =>
      subcommands("get, describe, logs, top, version")(args) &&
      !args.some((arg) => /secret|^--(server|kubeconfig)|^-s/.test(arg)),
    systemctl: subcommands("status, is-active, is-enabled, list-units"),
  } satisfies Record<string, Check>),
);

export function onlyReads({ program, args, words, direct }: Invocation): boolean {
  if (!direct) return false;
  if (ALWAYS.has(program)) return true;
  if (VERSIONED.has(program) && args.length === 1 && /^--(version|help)$/.test(args[0] as string)) return true;
  // A wildcard at the start of a word can expand to a file whose name is an option.
  const unknown = words.some(({ expands, globs, text }) => expands || (globs && /^[^\w./]/.test(text)));
  return !unknown && (DEPENDS.get(program)?.(args) ?? false);
}

const SECRET_PATH =
  /(^|[/:])(\.env(?!\.(example|sample|template))(\.|\*|$)|\.(ssh|aws|gnupg|kube|docker)(\/|$)|\.(netrc|npmrc|pypirc|pgpass|git-credentials)$|id_(rsa|ed25519|ecdsa)$|shadow$|environ$|credentials(\.json)?$)|\.(pem|key|p12)$/;
const SECRET_VARIABLE = /\$\w{0,60}(KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL)/i;

export const namesSecret = (text: string): boolean => SECRET_PATH.test(text) || SECRET_VARIABLE.test(text);
