import { readFile } from "node:fs/promises";
import { parse as parseToml, TomlError } from "smol-toml";
import * as z from "zod";
import { BatonError } from "../../protocol/errors.ts";
import { Environment, SystemText } from "../../protocol/fields.ts";
import { parse } from "../../protocol/parse.ts";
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

const ConfigFile = z.strictObject({ version: z.literal(1), harness: z.partialRecord(Harness, Entry).default({}) });
export type Entries = z.infer<typeof ConfigFile>["harness"];

/** Reads the operator's harnesses.toml. Only the default one may be missing. */
export async function readEntries(path: string, { required }: { required: boolean }): Promise<Entries> {
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(await readFile(path));
    return parse(ConfigFile, parseToml(text), "top level").harness;
  } catch (error) {
    if (!required && (error as NodeJS.ErrnoException).code === "ENOENT") return {};
    // The library's message goes on to quote the file, which may hold a key.
    const [cause] = (error as Error).message.split("\n");
    const line = error instanceof TomlError ? `, line ${error.line}` : "";
    throw new BatonError("VALIDATION_ERROR", `${path}${line}: ${cause}`);
  }
}
