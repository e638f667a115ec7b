import type { Harness } from "../../protocol/profile.ts";
import type { HarnessDefinition } from "./definition.ts";
import { markedBox } from "./drive/input-box.ts";
import type { Entry, Setting } from "./entry.ts";
import { pointer } from "./profile/leaves.ts";
import type { Plan } from "./profile/plan.ts";
import { takeInstructions, takeModel, takeSystemPrompt } from "./profile/settings.ts";

const MECHANISM = "sidecar.toml";

/** Whether a program could take the value for a flag, or for a subcommand where it is the first argument. */
function isAmbiguous(args: string[], value: string): boolean {
  const at = args.findIndex((arg) => arg.startsWith("{value}"));
  if (at < 0 || args.slice(0, at).includes("--")) return false;
  return value.startsWith("-") || (at === 0 && /^[\w-]+$/.test(value));
}

function apply(plan: Plan, name: string, { args, env }: Setting, value: string): void {
  let file: string | undefined;
  const fill = (template: string): string =>
    template.replace(/\{(value|file)\}/g, (_, kind) => {
      if (kind === "file") file ??= plan.privateFile(`${name}.txt`, value);
      return kind === "file" ? (file as string) : value;
    });
  if (isAmbiguous(args, value)) plan.refuse(`${name} could be read as a flag or a subcommand`);
  plan.args.push(...args.map(fill));
  for (const [variable, template] of Object.entries(env)) plan.env[variable] = fill(template);
}

function applyEntry(plan: Plan, entry: Entry): void {
  const slots = {
    model: () => takeModel(plan, "default", MECHANISM),
    smallModel: () => takeModel(plan, "small", MECHANISM),
    provider: () => takeModel(plan, "provider", MECHANISM),
    effort: () => plan.takeEffort(entry.effortLevels ?? {}, MECHANISM),
    systemPrompt: () => takeSystemPrompt(plan, MECHANISM),
    instructions: () => takeInstructions(plan, MECHANISM),
  };
  for (const name of Object.keys(slots) as (keyof typeof slots)[]) {
    const setting = entry[name];
    const value = setting && slots[name]();
    if (setting && value) apply(plan, name, setting, value);
  }
  for (const [tool, choices] of Object.entries(entry.permissions ?? {})) {
    const choice = plan.profile.permissions?.[tool];
    if (typeof choice !== "string" || !Object.hasOwn(choices, choice)) continue;
    apply(plan, `permission-${plan.files.length}`, choices[choice] as Setting, choice);
    plan.applied(pointer("/permissions", tool), MECHANISM);
  }
}

/** The operator's entry, laid over the built-in harness of that name if there is one. */
export function configured(harness: Harness, entry: Entry, base: HarnessDefinition | undefined): HarnessDefinition {
  const executable = entry.executable ?? base?.executable;
  const sharesExecutable = base?.acp && base.acp[0] === base.executable;
  const acp = entry.acp ?? (sharesExecutable ? [executable as string, ...(base.acp?.slice(1) ?? [])] : base?.acp);
  const { firstPrompt, screen: { input, hint, ...patterns } = {} } = entry;
  const isShell = base !== undefined && base.screen === undefined;
  return {
    name: entry.name ?? base?.name ?? harness,
    executable,
    versionArgs: entry.versionArgs ?? base?.versionArgs ?? ["--version"],
    tellsVersion: base?.tellsVersion && !entry.executable && !entry.versionArgs,
    acp,
    firstPrompt: firstPrompt
      ? (text) =>
          isAmbiguous(firstPrompt, text) ? undefined : firstPrompt.map((arg) => arg.replaceAll("{value}", () => text))
      : base?.firstPrompt,
    screen: isShell ? undefined : { ...base?.screen, ...patterns, ...(input && { inputBox: markedBox(input, hint) }) },
    env: entry.env,
    configure(plan) {
      // An adapter is another program, which would ignore or reject the TUI's flags.
      const sameProgram = plan.mode === "tui" || executable === undefined || acp?.[0] === executable;
      if (sameProgram) {
        plan.args.push(...(entry.args ?? []));
        applyEntry(plan, entry);
      }
      base?.configure(plan);
    },
  };
}
