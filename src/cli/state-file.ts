import { mkdir, readFile } from "node:fs/promises";
import { dirname } from "node:path";
import { replaceFile } from "../sidecar/replace-file.ts";

const VERSION = 1;

/** Writes a secret-bearing JSON file whole or not at all, for its owner's eyes only. */
export async function writeState(path: string, value: object): Promise<void> {
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  await replaceFile(path, `${JSON.stringify({ version: VERSION, ...value }, null, 2)}\n`, 0o600);
}

export async function readState<Value>(path: string): Promise<Value | undefined> {
  try {
    const value = JSON.parse(new TextDecoder().decode(await readFile(path)));
    if (value.version === VERSION) return value;
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === "ENOENT") return undefined;
    if (code) throw error;
  }
  // The parser's own message would quote the file, secrets included.
  throw new Error(`${path} is damaged, or was written by another version of Baton. Delete it and try again.`);
}
