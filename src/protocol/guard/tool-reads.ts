import { fromSubcommand, hasOption, operands } from "./invocation.ts";

type Check = (args: string[]) => boolean;

function subcommands(list: string): Check {
  const allowed = list.split(",").map((entry) => entry.trim().split(" "));
  return (args) => allowed.some((words) => words.every((word, at) => word.split("|").includes(args[at] ?? "")));
}

const gitReads = subcommands(`
  status, log, diff, show, blame, shortlog, describe, rev-parse, rev-list, ls-files, ls-tree, cat-file, grep, merge-base,
  show-ref, for-each-ref, name-rev, count-objects, check-ignore, diff-tree, range-diff, cherry, version, reflog show,
  stash list, stash show, worktree list, submodule status, remote get-url, config --get, config --list, config -l
`);

function git(all: string[]): boolean {
  const args = fromSubcommand(all, /^-C$/);
  const before = all.slice(0, all.length - args.length);
  if (before.some((arg) => arg.startsWith("-") && !/^(-C|-P|--no-pager)$/.test(arg))) return false;
  const [subcommand = "", ...rest] = args;
  if (hasOption(rest, "O", "output", "ext-diff", "open-files-in-pager")) return false;
  if (gitReads(args)) return true;
  if (subcommand === "config") return /^(--(global|local) )?(\w+\.[\w.]+|--list|-l)$/.test(rest.join(" "));
  if (subcommand === "remote" || subcommand === "reflog") return rest.every((arg) => /^-(v|\d+)$/.test(arg));
  if (subcommand !== "branch" && subcommand !== "tag") return false;
  // After one of these a name is a filter, and not a branch or tag to make.
  const filter = /^(-l|--(list|(no-)?(merged|contains)|points-at))$/;
  const filters = rest.some((arg) => filter.test(arg));
  return rest.every((arg) =>
    arg.startsWith("-")
      ? filter.test(arg) || /^(-[arvl]+|--(all|remotes|verbose|show-current|(sort|format)=.*))$/.test(arg)
      : filters,
  );
}

/** These would send a credential elsewhere, run a plugin or write a file. */
const leavesCluster = (args: string[]): boolean =>
  args.some((arg) => /secret|^--(server|kube(config|-api)|log-|cache-|profile)|^-s/.test(arg));
const inCluster =
  (check: Check): Check =>
  (args) =>
    check(fromSubcommand(args, /^(-n|--namespace|--context)$/)) && !leavesCluster(args);

const packages = subcommands("ls, list, view, info, outdated, why, explain");
const pip: Check = (args) => subcommands("list, show, freeze, check")(args) && !hasOption(args, "", "log", "python");
const docker = subcommands(`
  ps, images, logs, version, info, top, stats, port, history, diff, inspect, system df, compose ps|logs|ls|images|top,
  container|image|volume|network|context ls|inspect
`);
const terraform = subcommands("version, validate, state list, workspace list, workspace show");

/** Tools with subcommands, and which of those only read. */
export const TOOL_READS: Record<string, Check> = {
  git,
  gh: subcommands("pr|issue|run|repo|release|workflow list|view, pr diff|checks|status"),
  npm: packages,
  pnpm: packages,
  yarn: subcommands("list, info, outdated, why"),
  pip,
  pip3: pip,
  uv: subcommands("pip list, pip show, pip freeze"),
  conda: subcommands("list, info, env list"),
  gem: subcommands("list, info"),
  cargo: subcommands("tree, version"),
  rustup: subcommands("show, toolchain list"),
  go: (args) => subcommands("version, doc, env, list, mod graph")(args) && args.length === operands(args).length,
  brew: subcommands("list, info, outdated, search"),
  apt: (args) => subcommands("list, show, search, policy")(args) && !hasOption(args, "oc", "option", "config-file"),
  "apt-cache": (args) => subcommands("show, search, policy")(args) && args.length === operands(args).length,
  dpkg: ([mode = "", ...rest]) => /^-[lLsS]$/.test(mode) && rest.length === operands(rest).length,
  docker,
  podman: docker,
  kubectl: inCluster(
    subcommands(
      "get, describe, logs, top, version, explain, api-resources, rollout status, rollout history, config current-context, config get-contexts",
    ),
  ),
  helm: inCluster(subcommands("list, ls, status, history, version")),
  terraform,
  tofu: terraform,
  systemctl: subcommands(
    "status, cat, show, is-active, is-enabled, is-failed, list-units, list-unit-files, list-timers",
  ),
  tmux: (args) => /^(ls|list-(sessions|windows|panes))$/.test(args.join(" ")),
};
