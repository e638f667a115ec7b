import { copyFileSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { installed } from "../../support/installed.ts";
import { SYSTEM_NODE, startStack } from "../../support/stack.ts";
import { sandboxOf } from "./support.ts";

it.runIf(installed("bwrap")).each([
  ["hides the sidecar and its state from", ["--confine"], "hidden hidden\n"],
  ["is what does it: without it they are open to", [], "seen seen\n"],
])("confinement %s a shell run, an ACP agent and a TUI", async (_, args, expected) => {
  await using stack = await startStack();
  const { sidecar } = stack;
  const at = (name: string): string => join(sidecar.workspace, name);
  copyFileSync("test/fixtures/acp-agent.mjs", at("agent.mjs"));
  const config = [
    "version = 1",
    "[harness.acp]",
    `acp = ${JSON.stringify(["/bin/sh", "-c", `sh probe > acp; exec ${SYSTEM_NODE} agent.mjs`])}`,
    "[harness.pi]",
    'executable = "/bin/sh"',
    "versionArgs = []",
    'args = ["-c", "sh probe > tui"]',
  ];
  writeFileSync(join(sidecar.stateDir, "sidecar.toml"), config.join("\n"));
  await sidecar.restart({ args });
  const looks = [join(sidecar.stateDir, "sidecar.toml"), `/proc/${sidecar.pid}`].map(
    (path) => `$(test -e ${path} && echo seen || echo hidden)`,
  );
  writeFileSync(at("probe"), `echo ${looks.join(" ")}`);

  const sandbox = sandboxOf(stack);
  await (await sandbox.runs.dispatch("sh probe > run", { harness: "cli-base" })).result();
  await (await sandbox.runs.dispatch("think hm", { harness: "acp" })).result();
  await sandbox.start({ harness: "pi" });
  const found = (name: string): unknown => existsSync(at(name)) && readFileSync(at(name), "utf8");
  await expect.poll(() => ["run", "acp", "tui"].map(found)).toEqual([expected, expected, expected]);
});
