import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { digest } from "../../../src/protocol/digest.ts";
import { startRun } from "../../../src/protocol/interactive.ts";
import type { Profile } from "../../../src/protocol/profile.ts";
import { readConfig } from "../../../src/sidecar/config.ts";
import type { PipedChild } from "../../../src/sidecar/contracts.ts";
import type { Spawner } from "../../../src/sidecar/harness/executables.ts";
import { Harnesses, type Launch } from "../../../src/sidecar/harness/index.ts";
import { tempDir } from "../../support/temp-dir.ts";

export interface Bench extends AsyncDisposable {
  harnesses: Harnesses;
  env: Record<string, string>;
  root: string;
  home: string;
  cwd: string;
  stateDir: string;
  /** Puts a shell script of this name on the PATH. */
  install(name: string, script?: string): void;
  prepare(profile: Profile, more?: { initialPrompt?: string; env?: Record<string, string> }): Promise<Launch>;
}

/** A harness table over scratch folders. Its agents are scripts that only print a version: nothing is launched. */
export async function harnessBench({
  config,
  agents = [],
}: {
  config?: string;
  agents?: string[];
} = {}): Promise<Bench> {
  const dir = await tempDir();
  const [bin, home, cwd, stateDir] = ["bin", "home", "work", "state"].map((name) => {
    mkdirSync(join(dir.path, name));
    return join(dir.path, name);
  }) as [string, string, string, string];
  const env = { PATH: bin, HOME: home, SHELL: "/bin/bash" };
  const install = (name: string, script = `echo "${name} 4.5.6"`): void =>
    writeFileSync(join(bin, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  for (const name of agents) install(name);
  if (config !== undefined) writeFileSync(join(stateDir, "sidecar.toml"), config);
  const launcher: Spawner = {
    environment: env,
    async spawn({ executable, args = [] }) {
      const child = spawn(executable, args, { env });
      return Object.assign(child, {
        exited: once(child, "exit").then(([exitCode]) => ({ exitCode })),
      }) as unknown as PipedChild;
    },
  };
  const entries = (await readConfig(stateDir, undefined)).harness;
  const harnesses = await Harnesses.load({ stateDir, version: "0.1.0", launcher, entries });
  const prepare: Bench["prepare"] = (profile, more = {}) => {
    const where = { provider: "test", environmentId: "box", sessionId: "one", executionId: "first" };
    const run = startRun(where, { requestedProfileDigest: digest(profile) });
    return harnesses.prepare({ run, profile, cwd, initialPrompt: more.initialPrompt, env: { ...env, ...more.env } });
  };
  return { ...dir, harnesses, env, root: dir.path, home, cwd, stateDir, install, prepare };
}

/** Each row's path and disposition. */
export const dispositions = ({ receipt }: Launch): Record<string, string> =>
  Object.fromEntries(receipt.axisResults.map(({ path, disposition }) => [path, disposition]));
