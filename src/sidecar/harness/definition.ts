import type { Variables } from "./contracts.ts";
import type { ScreenRules } from "./drive/screen-rules.ts";
import type { Plan } from "./profile/plan.ts";

/** One row of the harness table. */
export interface HarnessDefinition {
  name: string;
  /** A name on PATH, or an absolute path. Absent if the harness has no TUI. */
  executable?: string;
  versionArgs: string[];
  /** `executable` is known to take `versionArgs`, so any failure of theirs means that it is broken. */
  tellsVersion?: boolean;
  /** The executable and arguments that speak ACP on stdio. */
  acp?: [string, ...string[]];
  /** The last arguments, which carry the first prompt. Undefined means that it is typed. */
  firstPrompt?(text: string): string[] | undefined;
  /** Absent for the shell. */
  screen?: ScreenRules;
  /** The operator's variables. The launch's own environment wins over them. */
  env?: Variables;
  configure(plan: Plan): void;
}
