import { basename } from "node:path";
import { BatonError } from "../../protocol/errors.ts";
import { Harness } from "../../protocol/profile.ts";
import { claudeCode } from "./agents/claude-code.ts";
import { codex } from "./agents/codex.ts";
import { gemini } from "./agents/gemini.ts";
import { opencode } from "./agents/opencode.ts";
import { configured } from "./configured.ts";
import type { Variables } from "./contracts.ts";
import type { HarnessDefinition } from "./definition.ts";
import { longestLineBytes } from "./drive/prompt-text.ts";
import { CANONICAL_LINE_MAX_BYTES } from "./drive/tty.ts";
import type { Entries } from "./entry.ts";
import { loginShell } from "./shell.ts";

export type HarnessTable = Partial<Record<Harness, HarnessDefinition>>;

const shell = (executable: string): HarnessDefinition => ({
  name: "Shell",
  executable,
  versionArgs: ["--version"],
  firstPrompt(text) {
    // It is typed after the start is answered, which is too late to refuse it.
    if (!/^(bash|zsh|fish)$/.test(basename(executable)) && longestLineBytes(text) > CANONICAL_LINE_MAX_BYTES) {
      const limit = `${CANONICAL_LINE_MAX_BYTES} bytes`;
      throw new BatonError("VALIDATION_ERROR", `initialPrompt: ${executable} takes lines of ${limit}. Break it up.`);
    }
    return undefined;
  },
  configure(plan) {
    plan.args.push("-l");
    plan.resolvedModel = "none";
  },
});

/** The built-in harnesses, with the operator's entries laid over them. */
export function harnessTable(env: Variables, entries: Entries): HarnessTable {
  const table: HarnessTable = {
    "cli-base": shell(entries["cli-base"]?.executable ?? loginShell(env)),
    "claude-code": claudeCode,
    codex,
    opencode,
    gemini,
  };
  for (const harness of Harness.options) {
    const entry = entries[harness];
    if (entry) table[harness] = configured(harness, entry, table[harness]);
  }
  return table;
}
