import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import type * as z from "zod";
import type { Plan } from "../profile/plan.ts";

export const homeOf = (plan: Plan): string => plan.baseEnv.HOME ?? homedir();

/** What an agent's own config already says. One that is missing or broken says nothing; the agent reports the fault. */
export function existingConfig<Schema extends z.ZodType>(
  path: string,
  parse: (text: string) => unknown,
  schema: Schema,
): z.output<Schema> | undefined {
  try {
    return schema.parse(parse(new TextDecoder().decode(readFileSync(path))));
  } catch {
    return undefined;
  }
}
