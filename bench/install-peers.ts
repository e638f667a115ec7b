import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { SYSTEM_NODE } from "../test/support/program.ts";

const CONDA = resolve(".tools/bench/conda");
const NPM = resolve(".tools/bench/wetty");

export const TTYD = `${CONDA}/bin/ttyd`;
export const TMUX = `${CONDA}/bin/tmux`;
export const WETTY = `${NPM}/node_modules/wetty/build/main.js`;

export const run = (program: string, args: string[], env = process.env): string =>
  execFileSync(program, args, { encoding: "utf8", env, stdio: ["ignore", "pipe", "inherit"] });

/** Installs the peers under .tools, apart from the project's own dependencies. */
export function installPeers(): void {
  if (!existsSync(TTYD)) {
    console.error("Installing ttyd and tmux from conda-forge, with micromamba...");
    const channel = ["--override-channels", "--channel", "conda-forge"];
    run("micromamba", ["create", "--quiet", "--yes", "--prefix", CONDA, ...channel, "ttyd=1.7.7", "tmux=3.6a"]);
  }
  if (!existsSync(WETTY)) {
    console.error("Installing WeTTY from npm...");
    // It compiles its PTY library, and runs on the same Node as the sidecar.
    const env = { ...process.env, PATH: `${dirname(SYSTEM_NODE)}:${process.env.PATH}` };
    run("npm", ["install", "--prefix", NPM, "--no-audit", "--no-fund", "--loglevel=error", "wetty@3.2.0"], env);
  }
}
