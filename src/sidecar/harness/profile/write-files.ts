import { existsSync } from "node:fs";
import { link, mkdir, readFile, rm, rmdir, stat } from "node:fs/promises";
import { dirname } from "node:path";
import { BatonError } from "../../../protocol/errors.ts";
import { replaceFile } from "../../replace-file.ts";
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
      return replaceFile(path, content, mode);
    }
    // Linking fails if another launch, or the agent itself, got there first.
    await replaceFile(path, content, mode, link).then(
      () => this.#undoSteps.push(() => rm(path)),
      (error: NodeJS.ErrnoException) => error.code === "EEXIST" || Promise.reject(error),
    );
  }
}

async function restorer(path: string): Promise<Step> {
  if (!existsSync(path)) return () => rm(path);
  const [content, { mode }] = await Promise.all([readFile(path), stat(path)]);
  return () => replaceFile(path, content, mode);
}
