import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { cleanEnv } from "./program.ts";

const folders = (cleanEnv("").PATH as string).split(delimiter);

/**
 * Whether to run a test that needs these programs, which npm cannot install. `.ci/run` installs them and sets
 * `BATON_TEST_ALL`, so that a missing one fails there and is not skipped.
 */
export const installed = (...programs: string[]): boolean =>
  process.env.BATON_TEST_ALL !== undefined ||
  programs.every((program) => folders.some((folder) => existsSync(join(folder, program))));
