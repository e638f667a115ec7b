import { hasOption, type Invocation, operands, wordSet } from "./invocation.ts";

/** The whole of the working folder or its history, anything outside it but scratch files, or a place that is not known. */
function isBroad(path: string): boolean {
  if (/(^|\/)\.\.(\/|$)|^[~$]/.test(path)) return true;
  if (path.startsWith("/")) return !/^\/(var\/)?tmp\/[\w.-]/.test(path);
  return /^(\.\/)*(\.|\.?\*|\.git)?\/?\*?$/.test(path);
}

const isSystemPath = (path: string): boolean =>
  /^\/(etc|boot|bin|sbin|lib|usr\/(bin|lib)|proc|sys)(\/|$)|^\/dev\/(sd|hd|vd|xvd|nvme|mmcblk|r?disk|mapper|md|mem)|authorized_keys$/.test(
    path,
  );

const ALWAYS = wordSet(`
  shred wipefs blkdiscard mke2fs mkswap sfdisk sgdisk lvremove vgremove pvremove shutdown reboot halt poweroff killall5
  dropdb userdel deluser
`);

type Check = (args: string[]) => boolean;

/** Whether these operands appear in this order, as subcommands do after any options. */
function says(args: string[], ...phrases: string[]): boolean {
  const line = ` ${operands(args).join(" ")} `;
  return phrases.some((phrase) => line.includes(` ${phrase} `));
}

function git(all: string[]): boolean {
  const at = all.findIndex((arg, i) => !arg.startsWith("-") && !/^-[cC]$/.test(all[i - 1] ?? ""));
  const args = all.slice(at + 1);
  switch (all[at]) {
    case "push":
      return hasOption(args, "fd", "force", "delete", "mirror") || args.some((arg) => /^[+:]./.test(arg));
    case "reset":
      return args.includes("--hard");
    case "clean":
      return hasOption(args, "f", "force") && !hasOption(args, "n", "dry-run");
    case "checkout":
    case "restore":
      return args.includes(".") && !args.includes("--staged");
    case "stash":
      return args[0] === "clear";
    case "reflog":
      return args[0] === "expire";
    default:
      return all[at] === "filter-branch" || all[at] === "filter-repo";
  }
}

function find(args: string[]): boolean {
  if (
    !args.includes("-delete") &&
    !args.some((arg, at) => arg.startsWith("-exec") && /^(rm|shred)$/.test(args[at + 1] ?? ""))
  )
    return false;
  const filtered = args.some((arg) => /^-(i?name|i?path|regex|empty|[acm](time|min)|size)$/.test(arg));
  const root = args[0]?.startsWith("-") ? "." : (args[0] as string);
  return isBroad(root) && !(filtered && /^\.\/?$/.test(root));
}

const recursiveOverBroad: Check = (args) =>
  hasOption(args, "R", "recursive") &&
  operands(args)
    .slice(1)
    .some((path) => /^[/~$]/.test(path) && isBroad(path));
const lastIsSystem: Check = (args) => isSystemPath(operands(args).at(-1) ?? "");
const destroys: Check = (args) => says(args, "destroy") || (says(args, "apply") && args.includes("-destroy"));
const containers: Check = (args) =>
  says(args, "system prune", "volume prune", "volume rm") ||
  (says(args, "down") && hasOption(args, "v", "volumes")) ||
  (says(args, "rm", "rmi") && args.some((arg) => arg.startsWith("$(")));

const DEPENDS = new Map<string, Check>(
  Object.entries({
    git,
    find,
    rm: (args) => {
      const paths = operands(args);
      // With no operand, the names come from xargs.
      if (hasOption(args, "rR", "recursive")) return paths.length === 0 || paths.some(isBroad);
      return paths.some((path) => isSystemPath(path) || (path.endsWith("*") && isBroad(path)));
    },
    rimraf: (args) => operands(args).some(isBroad),
    mv: (args) =>
      args.at(-1) === "/dev/null" ||
      operands(args).some(isSystemPath) ||
      operands(args)
        .slice(0, -1)
        .some((path) => /^(\/|~\/?)\*?$/.test(path)),
    cp: lastIsSystem,
    tee: lastIsSystem,
    truncate: lastIsSystem,
    sed: (args) => hasOption(args, "i", "in-place") && lastIsSystem(args),
    dd: (args) => args.some((arg) => arg.startsWith("of=") && isSystemPath(arg.slice(3))),
    chmod: (args) => recursiveOverBroad(args) || lastIsSystem(args),
    chown: (args) => recursiveOverBroad(args) || lastIsSystem(args),
    rsync: (args) => args.some((arg) => arg.startsWith("--delete")) && isBroad(operands(args).at(-1) ?? ""),
    fdisk: (args) => !hasOption(args, "l", "list"),
    parted: (args) => says(args, "mklabel", "rm"),
    diskutil: (args) => /^(erase|zero)/i.test(args[0] ?? ""),
    zfs: destroys,
    zpool: destroys,
    kill: (args) => args.slice(1).includes("-1") || args.at(-1) === "1",
    init: (args) => says(args, "0", "6"),
    systemctl: (args) => says(args, "poweroff", "reboot", "halt"),
    crontab: (args) => hasOption(args, "r"),
    iptables: (args) => hasOption(args, "F", "flush"),
    terraform: destroys,
    tofu: destroys,
    pulumi: destroys,
    cdk: destroys,
    docker: containers,
    "docker-compose": containers,
    podman: containers,
    kubectl: (args) =>
      says(args, "delete") && (says(args, "namespace", "ns", "pv", "pvc", "node") || args.includes("--all")),
    aws: (args) =>
      says(args, "s3 rb") ||
      (says(args, "s3 rm") && args.includes("--recursive")) ||
      /^(delete|terminate)-/.test(operands(args)[1] ?? ""),
    gcloud: (args) => says(args, "delete"),
    az: (args) => says(args, "delete"),
    gh: (args) => says(args, "repo delete"),
    mysqladmin: (args) => says(args, "drop"),
    prisma: (args) => says(args, "migrate reset"),
    rails: (args) => says(args, "db:drop", "db:reset"),
  } satisfies Record<string, Check>),
);

export const isDestructive = ({ program, args, command }: Invocation): boolean =>
  ALWAYS.has(program) ||
  program.startsWith("mkfs") ||
  command.writes.some(({ text }) => isSystemPath(text)) ||
  (DEPENDS.get(program)?.(args) ?? false);
