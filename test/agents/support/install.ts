import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { homedir, networkInterfaces } from "node:os";
import { join } from "node:path";
import { digest } from "../../../src/protocol/digest.ts";

export const AGENT_VERSIONS = {
  "@anthropic-ai/claude-code": "2.1.358",
  "@openai/codex": "0.177.4",
  "opencode-ai": "1.19.5",
  "@google/gemini-cli": "0.72.0",
  "@agentclientprotocol/claude-agent-acp": "0.117.1",
  "@agentclientprotocol/codex-acp": "2.14.1",
};

const cacheDir = process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache");
const AGENTS_DIR = join(cacheDir, "baton", `agents-${digest(AGENT_VERSIONS).slice(-12)}`);
export const AGENTS_BIN = join(AGENTS_DIR, "node_modules", ".bin");

/** The start of a command line that runs the rest in a new network namespace, with only loopback. */
export const OFFLINE = [
  ...["--map-root-user", "--net"],
  ...["sh", "-c", 'PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && exec "$@"', "sh"],
];

export function requireOffline(): void {
  if (Object.keys(networkInterfaces()).join() !== "lo") {
    throw new Error("The agents run only in a network namespace with nothing but loopback. Use `npm run test:agents`.");
  }
}

/** Installs the agents into the user's cache, once for each set of versions. */
export function installAgents(): void {
  const done = join(AGENTS_DIR, "installed");
  if (existsSync(done)) return;
  console.log(`Installing the agents into ${AGENTS_DIR}`);
  mkdirSync(AGENTS_DIR, { recursive: true });
  writeFileSync(join(AGENTS_DIR, "package.json"), JSON.stringify({ private: true, dependencies: AGENT_VERSIONS }));
  const options = { cwd: AGENTS_DIR, stdio: "inherit" } as const;
  execFileSync("npm", ["install", "--prefix", AGENTS_DIR, "--ignore-scripts", "--no-audit", "--no-fund"], options);
  // These two put their binary in place with a script, which may run it.
  const rebuild = ["npm", "rebuild", "--no-update-notifier", "@anthropic-ai/claude-code", "opencode-ai"];
  const env = { PATH: process.env.PATH, HOME: join(AGENTS_DIR, "home") };
  execFileSync("unshare", [...OFFLINE, ...rebuild], { ...options, env });
  writeFileSync(done, "");
}
