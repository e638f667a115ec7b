import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { link, mkdir, readFile, rename, rm, rmdir, stat, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { BatonError } from "../../../protocol/errors.ts";
import type { PlannedFile } from "./plan.ts";

type Step = () => Promise<unknown>;

/** Writes a launch's files, all or none. */
export class FileWrites {
  readonly #files: PlannedFile[];
  readonly #undoSteps: Step[] = [];

  constructor(files: PlannedFile[]) {
    this.#files = files;
  }

  async apply(): Promise<void> {
    for (const file of this.#files) {
      try {
        await this.#write(file);
      } catch (error) {
        await this.undo();
        const { code } = error as NodeJS.ErrnoException;
        throw new BatonError("VALIDATION_ERROR", `profile: ${file.path.slice(0, 500)} cannot be written (${code}).`);
      }
    }
  }

  async undo(): Promise<void> {
    for (const step of this.#undoSteps.splice(0).reverse()) await step().catch(() => undefined);
  }

  async #makeDir(dir: string, mode: number): Promise<void> {
    if (existsSync(dir)) return;
    await this.#makeDir(dirname(dir), mode);
    await mkdir(dir, { recursive: true, mode });
    this.#undoSteps.push(() => rmdir(dir));
  }

  async #write({ path, content, mode, onlyIfMissing }: PlannedFile): Promise<void> {
    if (onlyIfMissing && existsSync(path)) return;
    await this.#makeDir(dirname(path), mode & 0o044 ? 0o755 : 0o700);
    if (!onlyIfMissing) {
      this.#undoSteps.push(await restorer(path));
      return replace(path, content, mode, rename);
    }
    // Linking fails if another launch, or the agent itself, got there first.
    await replace(path, content, mode, link).then(
      () => this.#undoSteps.push(() => rm(path)),
      (error: NodeJS.ErrnoException) => error.code === "EEXIST" || Promise.reject(error),
    );
  }
}

async function restorer(path: string): Promise<Step> {
  if (!existsSync(path)) return () => rm(path);
  const [content, { mode }] = await Promise.all([readFile(path), stat(path)]);
  return () => replace(path, content, mode, rename);
}

/** No reader ever sees half a file. */
async function replace(path: string, content: string | Buffer, mode: number, place: typeof rename): Promise<void> {
  const temporary = join(dirname(path), `.baton-${randomUUID()}`);
  try {
    await writeFile(temporary, content, { mode });
    await place(temporary, path);
  } finally {
    await rm(temporary, { force: true });
  }
}
