import type { Command } from "commander";
import { registerCredentials } from "./credentials.ts";
import { registerDoctor } from "./doctor.ts";
import { registerEvents } from "./events.ts";
import { registerRevoke } from "./revoke.ts";
import { registerSandboxes } from "./sandboxes.ts";

/** The operator's commands. */
export function registerFleet(program: Command): void {
  for (const register of [registerSandboxes, registerEvents, registerCredentials, registerRevoke, registerDoctor]) {
    register(program);
  }
}
