// `npm run bench -- [group...]`. docs/performance.md describes the method.
import { spawnSync } from "node:child_process";
import { cpus } from "node:os";
import { buildAll } from "../scripts/bundles.ts";
import { SYSTEM_NODE } from "../test/support/program.ts";
import { GROUPS } from "./groups.ts";
import { installPeers, run } from "./install-peers.ts";
import { TABLE_HEAD } from "./report.ts";

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(GROUPS);
const unknown = names.find((name) => !Object.hasOwn(GROUPS, name));
if (unknown) fail(`There is no group "${unknown}". Choose from: ${Object.keys(GROUPS).join(", ")}.`);
if (process.platform !== "linux") fail("The bench needs Linux, for network namespaces and /proc.");

installPeers();
await buildAll();
console.log(`${cpus().length} x ${cpus()[0]?.model}; sidecar on Node ${run(SYSTEM_NODE, ["--version"]).trim()}\n`);
console.log(TABLE_HEAD);
for (const name of names) {
  // In its own network namespace a group can shape loopback, and nobody else can reach the peers' unguarded shells.
  const inNamespace = ["--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"];
  const env = { ...process.env, PATH: `${process.env.PATH}:/usr/sbin:/sbin` };
  const group = spawnSync("unshare", [...inNamespace, process.execPath, "bench/run-group.ts", name], {
    stdio: "inherit",
    env,
  });
  if (group.status !== 0) {
    console.error(`The group "${name}" failed. ${group.error?.message ?? ""}`);
    process.exitCode = 1;
  }
}

function fail(message: string): never {
  console.error(message);
  process.exit(2);
}
