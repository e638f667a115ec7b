import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { parse } from "../../protocol/parse.ts";
import { Secrets } from "../../protocol/settings.ts";
import { readState, writeState } from "../state-file.ts";

const randomSecret = (): string => randomBytes(32).toString("base64url");

export const secretsPath = (stateDir: string): string => join(stateDir, "secrets.json");

export const newSecrets = (): Secrets => ({
  BATON_ROOT_KEY: `baton_root_${randomSecret()}`,
  BATON_SIGNING_KEY: randomSecret(),
});

/** Reads the folder's secrets, generating them the first time. A damaged file is an error and is never replaced. */
export async function loadSecrets(stateDir: string): Promise<Secrets> {
  const path = secretsPath(stateDir);
  const advice = "Repair it or restore a copy: new secrets would end every token and stored variable.";
  const saved = await readState(path).catch((error: NodeJS.ErrnoException) => {
    throw error.code ? error : new Error(`${path} is damaged. ${advice}`);
  });
  if (!saved) {
    const secrets = newSecrets();
    await writeState(path, secrets);
    return secrets;
  }
  try {
    return parse(Secrets, saved, "secrets");
  } catch (error) {
    throw new Error(`In ${path}, ${(error as Error).message}`);
  }
}
