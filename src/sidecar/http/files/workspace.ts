import { constants } from "node:fs";
import { type FileHandle, mkdir, open, readlink, realpath } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { BatonError } from "../../../protocol/errors.ts";
import { errnoOf, ifPresent, isWithin } from "../../paths.ts";

const LINK_HOPS_MAX = 40;

/** `realpath`, also for a path that does not exist yet or is a link to one. */
async function resolveLinks(path: string, hops = 0): Promise<string> {
  const real = await ifPresent(realpath(path));
  if (real !== undefined) return real;
  const parent = await resolveLinks(dirname(path), hops);
  const entry = join(parent, basename(path));
  const target = await readlink(entry).catch(() => undefined);
  if (target === undefined) return entry;
  if (hops === LINK_HOPS_MAX) throw Object.assign(new Error("Too many links."), { code: "ELOOP" });
  return resolveLinks(resolve(parent, target), hops + 1);
}

/** Decides which paths the file routes may touch. It is made for each request, since the folders can be moved. */
export class Workspace {
  readonly root: string;
  readonly #hidden: readonly string[];

  static async open(root: string, hiddenDirs: readonly string[]): Promise<Workspace> {
    const [real, ...hidden] = await Promise.all([root, ...hiddenDirs].map((dir) => resolveLinks(resolve(dir))));
    return new Workspace(real as string, hidden);
  }

  private constructor(root: string, hidden: readonly string[]) {
    this.root = root;
    this.#hidden = hidden;
  }

  /** The real path of what `path` leads to. */
  async target(path: string): Promise<string> {
    return this.#allowed(await this.#resolve(resolve(this.root, path)));
  }

  /** The real path of the name itself, to be moved or removed. If it is a link, that is the link. */
  async entry(path: string): Promise<string> {
    const absolute = resolve(this.root, path);
    const named = join(await this.#resolve(dirname(absolute)), basename(absolute));
    // Where names ignore case, only `realpath` gives the spelling that the checks below compare.
    const isLink = (await readlink(named).catch(() => undefined)) !== undefined;
    const real = this.#allowed(isLink ? named : await this.#resolve(named));
    if (real === this.root)
      throw new BatonError("FORBIDDEN", "The workspace itself cannot be moved, replaced or removed.");
    if (this.#hidden.some((dir) => isWithin(dir, real))) {
      throw new BatonError("FORBIDDEN", "That folder holds Baton's state, so it cannot be moved, replaced or removed.");
    }
    return real;
  }

  hides(real: string): boolean {
    return this.#hidden.some((dir) => isWithin(real, dir));
  }

  // How a path outside fails to resolve would tell what is there, so the part that does resolve is checked first.
  #resolve(absolute: string): Promise<string> {
    return resolveLinks(absolute).catch(async (error: unknown) => {
      let nearest: string | undefined;
      for (let path = dirname(absolute); nearest === undefined; path = dirname(path)) {
        nearest = await realpath(path).catch(() => undefined);
      }
      this.#allowed(nearest);
      throw error;
    });
  }

  #allowed(real: string): string {
    if (!isWithin(real, this.root))
      throw new BatonError("FORBIDDEN", `That path leads outside the workspace, ${this.root}.`);
    if (this.hides(real)) throw new BatonError("FORBIDDEN", "That path is in one of Baton's state folders.");
    return real;
  }
}

/**
 * A folder that was checked, held open. A confined process shares the workspace, and could swap a folder for a link
 * between a check and a use. On Linux, names are reached through the descriptor, which no swap can redirect.
 */
export class Folder {
  readonly #handle: FileHandle;
  readonly path: string;

  static async open(real: string, { create = false } = {}): Promise<Folder> {
    const flags = constants.O_RDONLY | constants.O_DIRECTORY;
    if (create) {
      const present = await ifPresent(Folder.open(real));
      if (present) return present;
      await using parent = await Folder.open(dirname(real), { create });
      await mkdir(parent.at(real)).catch((error: unknown) => {
        if (errnoOf(error) !== "EEXIST") throw error;
      });
    }
    const handle = await open(real, flags);
    if (process.platform !== "linux") return new Folder(handle, real);
    const held = `/proc/self/fd/${handle.fd}`;
    if ((await readlink(held).catch(() => undefined)) === real) return new Folder(handle, held);
    await handle.close();
    throw new BatonError("CONFLICT", "A folder on that path was moved while it was being opened. Try again.");
  }

  private constructor(handle: FileHandle, path: string) {
    this.#handle = handle;
    this.path = path;
  }

  /** The path at which to reach this folder's entry of that name. Only the last segment of `path` counts. */
  at(path: string): string {
    return join(this.path, basename(path));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#handle.close();
  }
}
