import * as z from "zod";
import type { Environment } from "../../protocol/fields.ts";
import { SECRET_MIN_CHARS } from "./known-values.ts";

export const RedactSettings = z.strictObject({
  values: z.array(z.string().trim().min(SECRET_MIN_CHARS)).default([]),
  /** Names of variables that the sidecar's children inherit. */
  variables: z.array(z.string()).default([]),
});
export type RedactSettings = z.infer<typeof RedactSettings>;

const SECRET_NAME = /(^|_)(SECRET|TOKEN|PASSWORD|PASSWD|(API|ACCESS|SECRET|PRIVATE)_KEY)$/i;

/** Everything to redact by value, as an array that stays the same until `known` gives another. */
export function secretValues(
  known: () => readonly string[],
  environment: Readonly<Environment>,
  { values, variables }: RedactSettings,
): () => readonly string[] {
  const inherited = Object.entries(environment).filter(([name]) => SECRET_NAME.test(name) || variables.includes(name));
  const fixed = [...values, ...inherited.map(([, value]) => value)];
  let seen: readonly string[] | undefined;
  let all = fixed;
  return () => {
    const now = known();
    if (now !== seen) all = [...fixed, ...now];
    seen = now;
    return all;
  };
}
