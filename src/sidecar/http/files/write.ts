import { createHash, randomUUID } from "node:crypto";
import { lstat, open, rename, rm } from "node:fs/promises";
import { dirname } from "node:path";
import { BatonError } from "../../../protocol/errors.ts";
import type { WrittenFile } from "../../../protocol/files.ts";
import { ifPresent } from "../../paths.ts";
import { hashOf, notAFile } from "./read.ts";
import { Folder } from "./workspace.ts";

export type FileWrite = {
  real: string;
  chunks: Iterable<Uint8Array> | AsyncIterable<Uint8Array>;
  mode: number | undefined;
  expectedHash: string | undefined;
};

type Staged = { write: FileWrite; folder: Folder; temporary: string };

/** Writes each file beside its place and then renames it there, so that a reader sees the old file or the new. */
export class FileWriter {
  #lastCommit: Promise<unknown> = Promise.resolve();

  /** No file is replaced unless all were written and every expected hash holds. */
  async write(writes: readonly FileWrite[]): Promise<WrittenFile[]> {
    const staged: Staged[] = [];
    try {
      const written: WrittenFile[] = [];
      // Checked before any folder is made for it. A file that is there is compared at the last moment.
      for (const { real, expectedHash } of writes) {
        if (expectedHash !== undefined && !(await ifPresent(lstat(real)))) throw changed(real, "does not exist");
      }
      for (const write of writes) {
        const folder = await Folder.open(dirname(write.real), { create: true });
        const file = { write, folder, temporary: folder.at(`.baton-${randomUUID()}.tmp`) };
        staged.push(file);
        written.push(await stage(file));
      }
      // One at a time, so that of two writes that expect the same hash only one wins.
      const committed = this.#lastCommit.then(() => commit(staged));
      this.#lastCommit = committed.catch(() => {});
      await committed;
      return written;
    } finally {
      for (const { folder, temporary } of staged)
        await rm(temporary, { force: true }).finally(() => folder[Symbol.asyncDispose]());
    }
  }
}

const changed = (real: string, found: string): BatonError =>
  new BatonError("CONFLICT", `expectedHash: ${real} ${found}. Read it again. Nothing was written.`);

async function stage({ write, folder, temporary }: Staged): Promise<WrittenFile> {
  const old = await ifPresent(lstat(folder.at(write.real)));
  if (old && !old.isFile()) throw notAFile(old);
  const mode = write.mode ?? (old && old.mode & 0o777);
  const handle = await open(temporary, "wx", mode);
  try {
    if (mode !== undefined) await handle.chmod(mode);
    if (old && process.getuid?.() === 0) await handle.chown(old.uid, old.gid);
    const hash = createHash("sha256");
    let size = 0;
    for await (const chunk of write.chunks) {
      const appended = handle.appendFile(chunk);
      hash.update(chunk);
      size += chunk.length;
      await appended;
    }
    await handle.datasync();
    return { hash: hash.digest("hex"), size };
  } finally {
    await handle.close();
  }
}

async function commit(staged: readonly Staged[]): Promise<void> {
  for (const { write, folder } of staged) {
    if (write.expectedHash === undefined) continue;
    const hash = await ifPresent(hashOf(folder.at(write.real)));
    if (hash === write.expectedHash) continue;
    throw changed(write.real, hash ? `now has the hash ${hash}` : "does not exist");
  }
  for (const [index, { write, folder, temporary }] of staged.entries()) {
    await rename(temporary, folder.at(write.real)).catch((error: NodeJS.ErrnoException) => {
      if (index === 0) throw error;
      throw new BatonError(
        "INTERNAL_ERROR",
        `${write.real} failed with ${error.code}. The files before it were written.`,
      );
    });
  }
}
