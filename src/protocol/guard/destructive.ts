import { fromSubcommand, hasOption, type Invocation, operands, wordSet } from "./invocation.ts";
import { isBroad, isSystemPath, within } from "./places.ts";

const ALWAYS = wordSet(`
  shred srm wipefs blkdiscard mke2fs mkswap sfdisk sgdisk lvremove vgremove pvremove shutdown reboot halt poweroff
  killall5 dropdb dropuser userdel deluser groupdel
`);

/** Tools whose resources lie beyond the sandbox, where nothing that is removed can be brought back. */
const INFRASTRUCTURE = wordSet(`
  terraform tofu terragrunt pulumi cdk sam serverless sls vagrant helm eksctl kind minikube gcloud az doctl hcloud
  linode-cli openstack heroku fly flyctl vercel netlify wrangler firebase supabase railway bq vault consul etcdctl virsh
  zfs zpool kafka-topics kafka-topics.sh rabbitmqctl mysqladmin
`);
const REMOVES =
  /^(--?)?([\w-]+:)*(destroy|delete|del|uninstall|undefine|drop|purge|terminate|remove|rm|reset)([_:-]\w+)?$/;

/** How the task runners of web frameworks are told to empty a database. */
const EMPTIES_DATABASE =
  / (db:(drop|reset|wipe|purge|schema:load)|migrate(:| )(reset|fresh)|ecto\.(drop|reset)|schema:drop|database:drop|manage\.py (flush|reset_db)|alembic downgrade base|flyway clean) /;

type Check = (args: string[]) => boolean;

/** Whether these operands appear in this order, as subcommands do after any options. */
function says(args: string[], ...phrases: string[]): boolean {
  const line = ` ${operands(args).join(" ")} `;
  return phrases.some((phrase) => line.includes(` ${phrase} `));
}

function git(all: string[]): boolean {
  const [subcommand, ...args] = fromSubcommand(all, /^-[cC]$/);
  switch (subcommand) {
    case "push":
      return hasOption(args, "fd", "force", "delete", "mirror") || args.some((arg) => /^[+:]./.test(arg));
    case "reset":
      return args.includes("--hard");
    case "clean":
      return hasOption(args, "f", "force") && !hasOption(args, "n", "dry-run");
    case "checkout":
    case "restore":
      return (args.includes(".") && !args.includes("--staged")) || hasOption(args, "f", "force");
    case "stash":
      return args[0] === "clear";
    case "reflog":
      return args[0] === "expire";
    case "gc":
      return args.includes("--prune=now");
    case "update-ref":
      return args.includes("-d");
    default:
      return subcommand === "filter-branch" || subcommand === "filter-repo";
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
const removesSystem: Check = (args) =>
  (says(args, "remove", "purge", "erase", "del") || hasOption(args, "PRe", "purge")) &&
  operands(args).some((name) =>
    /^(linux-|kernel|libc6|glibc|systemd|coreutils|grub|openssh-server|(bash|sudo|apt|dpkg|\*)$)/.test(name),
  );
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
      return paths.some(
        (path) => isSystemPath(path) || /\.ssh\/id_/.test(path) || (path.endsWith("*") && isBroad(path)),
      );
    },
    rimraf: (args) => operands(args).some(isBroad),
    mv: (args) =>
      args.at(-1) === "/dev/null" ||
      operands(args).some(isSystemPath) ||
      operands(args)
        .slice(0, -1)
        .some((path) => /^(\/|~\/?)\*?$/.test(path)),
    cp: lastIsSystem,
    ln: lastIsSystem,
    unlink: lastIsSystem,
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
    cryptsetup: (args) => says(args, "luksFormat", "erase", "luksErase"),
    mdadm: (args) => args.includes("--zero-superblock"),
    nvme: (args) => says(args, "format", "sanitize"),
    ...Object.fromEntries(
      ["apt", "apt-get", "dpkg", "dnf", "yum", "rpm", "apk", "pacman"].map((name) => [name, removesSystem]),
    ),
    kill: (args) => args.slice(1).includes("-1") || args.at(-1) === "1",
    init: (args) => says(args, "0", "6"),
    systemctl: (args) => says(args, "poweroff", "reboot", "halt"),
    crontab: (args) => hasOption(args, "r"),
    iptables: (args) => hasOption(args, "F", "flush"),
    nft: (args) => says(args, "flush"),
    ufw: (args) => says(args, "disable", "reset"),
    docker: containers,
    "docker-compose": containers,
    podman: containers,
    kubectl: (args) =>
      says(args, "delete") &&
      args.some((arg) =>
        /^(ns|namespaces?|pvc?|persistentvolume\w*|nodes?|crds?|all|--all(-namespaces)?|-A)(\/|$)/.test(arg),
      ),
    aws: (args) =>
      says(args, "s3 rb") ||
      (says(args, "s3 rm") && args.includes("--recursive")) ||
      fromSubcommand(args, /^--(profile|region|output)$/)
        .slice(1, 2)
        .some((verb) => /^(delete|terminate|purge)-/.test(verb)),
    gsutil: (args) => says(args, "rb") || (says(args, "rm") && hasOption(args, "rR")),
    rclone: (args) => says(args, "purge", "delete"),
    gh: (args) => says(args, "repo delete", "release delete"),
    npm: (args) => says(args, "unpublish"),
  } satisfies Record<string, Check>),
);

/** These take only paths, whose meaning a `cd` earlier in the line can widen. */
const TAKES_PATHS = wordSet("rm rimraf chmod chown");

export function isDestructive({ program, args, command }: Invocation, folder: string | undefined): boolean {
  if (ALWAYS.has(program) || program.startsWith("mkfs")) return true;
  if (command.writes.some(({ text }) => isSystemPath(within(folder, text)))) return true;
  if (INFRASTRUCTURE.has(program))
    return (
      args.some((arg) => REMOVES.test(arg)) &&
      !hasOption(args, "", "help", "dry-run") &&
      !says(args, "plan", "repo", "plugin")
    );
  if (/^(rails|rake|bundle|php|mix|python3?|manage\.py|prisma|sequelize|typeorm|alembic|flyway)$/.test(program)) {
    return EMPTIES_DATABASE.test(` ${program} ${operands(args).join(" ")} `);
  }
  return DEPENDS.get(program)?.(TAKES_PATHS.has(program) ? args.map((arg) => within(folder, arg)) : args) ?? false;
}
