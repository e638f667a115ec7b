import { randomUUID } from "node:crypto";
import { rename, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";

/** Writes a file so that no reader, and no power cut, finds half of it. `place` can be `link`, which replaces nothing. */
export async function replaceFile(
  path: string,
  content: string | Buffer,
  mode: number,
  place: typeof rename = rename,
): Promise<void> {
  const temporary = join(dirname(path), `.baton-${randomUUID()}.tmp`);
  try {
    await writeFile(temporary, content, { mode, flush: true });
    await place(temporary, path);
  } finally {
    await rm(temporary, { force: true });
  }
}
