import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { parse as parseToml, TomlError } from "smol-toml";
import * as z from "zod";
import { BatonError } from "../protocol/errors.ts";
import { parse } from "../protocol/parse.ts";
import { Entries } from "./harness/entry.ts";
import { RecordingSettings } from "./recording/recordings.ts";
import { RedactSettings } from "./redact/secrets.ts";

const Config = z.strictObject({
  version: z.literal(1, { error: "the file must begin with `version = 1`" }),
  harness: Entries.default({}),
  redact: RedactSettings.prefault({}),
  recording: RecordingSettings.prefault({}),
});
export type Config = z.infer<typeof Config>;

/** Reads the operator's file, by default `sidecar.toml` in the state folder. Only that one may be missing. */
export async function readConfig(stateDir: string, configPath: string | undefined): Promise<Config> {
  const path = configPath ?? join(stateDir, "sidecar.toml");
  try {
    return parse(
      Config,
      parseToml(new TextDecoder("utf-8", { fatal: true }).decode(await readFile(path))),
      "top level",
    );
  } catch (error) {
    if (!configPath && (error as NodeJS.ErrnoException).code === "ENOENT") return Config.parse({ version: 1 });
    // The library's message goes on to quote the file, which may hold a key.
    const [cause] = (error as Error).message.split("\n");
    const line = error instanceof TomlError ? `, line ${error.line}` : "";
    throw new BatonError("VALIDATION_ERROR", `${path}${line}: ${cause}`);
  }
}
