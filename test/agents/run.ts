// `npm run test:agents`: installs the agents, then runs their tests with no network. Arguments go to vitest.
import { spawnSync } from "node:child_process";
import { installAgents, OFFLINE } from "./support/install.ts";

if (process.platform !== "linux") throw new Error("These tests need Linux's network namespaces.");
installAgents();
const vitest = ["vitest", "run", "--project", "agents", ...process.argv.slice(2)];
process.exitCode = spawnSync("unshare", [...OFFLINE, ...vitest], { stdio: "inherit" }).status ?? 1;
