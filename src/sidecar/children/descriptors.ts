import { spawnSync } from "node:child_process";
import { openSync, readdirSync, readFileSync } from "node:fs";

// node-pty leaves a PTY's master open across exec on Linux, and Node has no call to change that. A child that inherited
// one could read and type in another session, and would keep it from ever hanging up. macOS closes them at each spawn.

const LINUX = process.platform === "linux";
const O_CLOEXEC = 0o2_000_000;

/** The descriptors that a child would inherit: open masters, and what the sidecar was itself started with. */
export const inheritable = new Set<number>(LINUX ? inheritedDescriptors() : []);

function inheritedDescriptors(): number[] {
  const survivesExec = (fd: number): boolean => {
    try {
      const flags = /^flags:\s*(\d+)/m.exec(readFileSync(`/proc/self/fdinfo/${fd}`, "latin1"))?.[1];
      return flags !== undefined && (Number.parseInt(flags, 8) & O_CLOEXEC) === 0;
    } catch {
      // It was the descriptor of the listing itself.
      return false;
    }
  };
  return readdirSync("/proc/self/fd")
    .map(Number)
    .filter((fd) => fd > 2 && survivesExec(fd));
}

let devNull: number | undefined;

/** The `stdio` of a piped child, in which /dev/null takes the place of each inheritable descriptor. */
export function pipedStdio(): ("pipe" | "ignore" | number)[] {
  const length = LINUX ? Math.max(2, ...inheritable) + 1 : 3;
  return Array.from({ length }, (_, fd) => {
    if (fd < 3) return "pipe";
    if (!inheritable.has(fd)) return "ignore";
    devNull ??= openSync("/dev/null", "r");
    return devNull;
  });
}

/** A function that puts a shell before a command line, to close the inheritable descriptors and then become it. */
export function descriptorCloser(bash: string | undefined): (argv: string[]) => string[] {
  if (!LINUX) return (argv) => argv;
  // BusyBox's sh can name a descriptor above 9. Debian's cannot, but Debian always has bash.
  const shell = bash ? [bash, "--norc", "-p"] : ["/bin/sh"];
  if (!bash && spawnSync("/bin/sh", ["-c", "exec 10>&-"], { stdio: "ignore" }).status !== 0) {
    throw new Error("bash is needed to keep terminals apart, and is not on PATH");
  }
  return (argv) => {
    if (inheritable.size === 0) return argv;
    const closes = [...inheritable].map((fd) => `${fd}>&-`).join(" ");
    return [...shell, "-c", `exec ${closes}; exec "$@"`, "baton", ...argv];
  };
}
