import * as z from "zod";
import { Environment, SystemText } from "../../protocol/fields.ts";
import { Effort, Harness } from "../../protocol/profile.ts";

const Arguments = z.array(SystemText);

const Pattern = z.string().transform((source, context) => {
  try {
    return new RegExp(source, "u");
  } catch (error) {
    context.addIssue((error as Error).message);
    return z.NEVER;
  }
});

const Setting = z.strictObject({ args: Arguments.default([]), env: Environment.default({}) });
export type Setting = z.infer<typeof Setting>;

const templates = ({ args, env }: Setting): string[] => [...args, ...Object.values(env)];
const usesValue = (texts: string[]): boolean => texts.some((text) => /\{(value|file)\}/.test(text));
// A setting that never used its value would make the receipt lie.
const NEEDS_VALUE = { error: "must use {value} or {file}" };
const Slot = Setting.refine((setting) => usesValue(templates(setting)), NEEDS_VALUE);

const Entry = z
  .strictObject({
    name: SystemText.min(1),
    executable: SystemText.min(1),
    versionArgs: Arguments,
    args: Arguments,
    env: Environment,
    acp: z.tuple([SystemText.min(1)], SystemText),
    firstPrompt: Arguments.refine((args) => args.some((arg) => arg.includes("{value}")), { error: "must use {value}" }),
    model: Slot,
    smallModel: Slot,
    provider: Slot,
    effort: Slot,
    effortLevels: z.partialRecord(Effort, SystemText.min(1)),
    systemPrompt: Slot,
    instructions: Slot,
    permissions: z.record(z.string(), z.record(z.string(), Setting)),
    screen: z.strictObject({ input: Pattern, hint: Pattern, working: Pattern, blocked: Pattern }).partial(),
  })
  .partial()
  .refine((entry) => !entry.effort === !entry.effortLevels, {
    error: "needs both effort and effortLevels, or neither",
  });
export type Entry = z.infer<typeof Entry>;

/** The `harness` table of the operator's config file. */
export const Entries = z.partialRecord(Harness, Entry, {
  error: ({ keys }) =>
    keys
      ? `${keys} is no harness. For an agent of your own, use a free one of: ${Harness.options.join(", ")}`
      : undefined,
});
export type Entries = z.infer<typeof Entries>;
