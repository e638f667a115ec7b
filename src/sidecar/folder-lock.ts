import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdir, mkdtemp, readdir, rm, symlink } from "node:fs/promises";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";

const LOCK_PREFIX = ".lock-";

export type FolderLock = { release(): Promise<void> };

/**
 * Makes a private folder and takes it for this process, or gives nothing if another has it.
 *
 * The lock is a listening socket, which the kernel closes however its owner ends; a pid file would be fooled by a
 * reused pid. Each contender listens first and looks for the others second, so two can never both win.
 */
export async function lockFolder(folder: string): Promise<FolderLock | undefined> {
  await mkdir(folder, { recursive: true, mode: 0o700 });
  const name = LOCK_PREFIX + randomBytes(4).toString("hex");
  const server = createServer((probe) => probe.destroy()).unref();
  const release = async (): Promise<void> => {
    server.close();
    await rm(join(folder, name), { force: true });
  };
  // A socket's path holds about 100 bytes, so the folder is reached through a short link.
  const scratch = await mkdtemp(join(tmpdir(), "baton-"));
  const link = join(scratch, "l");
  try {
    await symlink(resolve(folder), link);
    await once(server.listen(join(link, name)), "listening");
    for (const other of await readdir(folder)) {
      if (!other.startsWith(LOCK_PREFIX) || other === name) continue;
      if (await answers(join(link, other))) {
        await release();
        return undefined;
      }
      await rm(join(folder, other), { force: true });
    }
    return { release };
  } finally {
    await rm(scratch, { recursive: true });
  }
}

function answers(socketPath: string): Promise<boolean> {
  const probe = connect(socketPath);
  return once(probe, "connect")
    .then(
      () => true,
      ({ code }: NodeJS.ErrnoException) => code !== "ECONNREFUSED" && code !== "ENOENT",
    )
    .finally(() => probe.destroy());
}
