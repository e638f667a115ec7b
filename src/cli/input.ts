import { readFile } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import { getSystemErrorMap } from "node:util";
import type { Profile } from "../client/index.ts";
import { UsageError } from "./exit.ts";

/** A file that the command line names. The decoder drops the byte-order mark that some editors write. */
export async function readText(path: string): Promise<string> {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(await readFile(path));
  } catch (error) {
    // Node's own message leaves out the path of a folder.
    const { errno = 0, message } = error as NodeJS.ErrnoException;
    throw new UsageError(`Cannot read ${path}: ${getSystemErrorMap().get(errno)?.[1] ?? message}.`);
  }
}

/** The argument itself, or standard input for `-`, less the newline that ends a file. */
export const textArgument = async (text: string): Promise<string> =>
  text === "-" ? new TextDecoder().decode(await buffer(process.stdin)).replace(/\r?\n$/, "") : text;

export async function readProfile(path: string): Promise<Partial<Profile>> {
  const text = await readText(path);
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new UsageError(`${path} is not JSON: ${(error as Error).message}`);
  }
}
