import type { Harness } from "../../protocol/profile.ts";
import type { Variables } from "./contracts.ts";
import type { HarnessDefinition } from "./definition.ts";
import { loginShell } from "./shell.ts";

export type HarnessTable = Partial<Record<Harness, HarnessDefinition>>;

export const builtInHarnesses = (env: Variables): HarnessTable => ({
  "cli-base": {
    name: "Shell",
    executable: loginShell(env),
    versionArgs: ["--version"],
    configure(plan) {
      plan.args.push("-l");
      plan.resolvedModel = "none";
    },
  },
});
