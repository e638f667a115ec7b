import { lstat, readdir, rename, rmdir, unlink } from "node:fs/promises";
import { dirname, join } from "node:path";
import { BatonError } from "../../../protocol/errors.ts";
import { isoTime } from "../../../protocol/fields.ts";
import { type FileTree, TREE_MAX_ENTRIES } from "../../../protocol/files.ts";
import { ifPresent } from "../../paths.ts";
import { Folder, type Workspace } from "./workspace.ts";

/** Lists level by level, so that a tree that is cut short still has its top. */
export async function listTree(
  workspace: Workspace,
  root: string,
  depth: number,
  signal: AbortSignal,
): Promise<FileTree> {
  const stats = { totalFiles: 0, totalDirectories: 0, totalSize: 0, unreadable: 0, truncated: false };
  const tree: FileTree = { root, directories: [], files: [], stats };
  const pending = [{ dir: "", level: 1 }];

  async function list(dir: string, level: number): Promise<void> {
    await using folder = await Folder.open(join(root, dir));
    const names = (await readdir(folder.path)).filter((name) => !workspace.hides(join(root, dir, name))).sort();
    const room = TREE_MAX_ENTRIES - tree.files.length - tree.directories.length;
    stats.truncated = names.length > room;
    const found = await Promise.all(names.slice(0, room).map((name) => lstat(folder.at(name)).catch(() => undefined)));
    for (const [index, entry] of found.entries()) {
      const path = join(dir, names[index] as string);
      if (!entry) {
        stats.unreadable++;
      } else if (entry.isDirectory()) {
        tree.directories.push(path);
        if (level < depth) pending.push({ dir: path, level: level + 1 });
      } else {
        const special = entry.isFile() ? undefined : entry.isSymbolicLink() ? "link" : "other";
        tree.files.push({ path, size: entry.size, mtime: isoTime(entry.mtimeMs), mode: entry.mode & 0o777, special });
        stats.totalSize += entry.size;
      }
    }
  }

  for (const { dir, level } of pending) {
    if (stats.truncated) break;
    signal.throwIfAborted();
    await list(dir, level).catch((error: unknown) => {
      if (dir === "") throw error;
      stats.unreadable++;
    });
  }
  stats.totalFiles = tree.files.length;
  stats.totalDirectories = tree.directories.length;
  return tree;
}

export async function remove(real: string, recursive: boolean): Promise<void> {
  await using parent = await Folder.open(dirname(real));
  await removeFrom(parent, real, recursive);
}

// `fs.rm` walks by path, and so could be led out of the workspace by a swapped link.
async function removeFrom(parent: Folder, real: string, recursive: boolean): Promise<void> {
  if (!(await lstat(parent.at(real))).isDirectory()) return unlink(parent.at(real));
  if (recursive) {
    await using folder = await Folder.open(real);
    for (const name of await readdir(folder.path)) await ifPresent(removeFrom(folder, join(real, name), true));
  }
  await rmdir(parent.at(real));
}

export async function move(from: string, to: string, overwrite: boolean): Promise<void> {
  await using source = await Folder.open(dirname(from));
  await lstat(source.at(from));
  await using destination = await Folder.open(dirname(to), { create: true });
  if (!overwrite && from !== to && (await ifPresent(lstat(destination.at(to))))) {
    throw new BatonError("CONFLICT", "to: already exists. Set overwrite to replace it.");
  }
  await rename(source.at(from), destination.at(to));
}
