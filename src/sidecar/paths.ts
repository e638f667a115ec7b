import { join, sep } from "node:path";

export const errnoOf = (error: unknown): string | undefined => (error as NodeJS.ErrnoException).code;

/** Undefined if the file or folder is not there. */
export const ifPresent = <Value>(work: Promise<Value>): Promise<Value | undefined> =>
  work.catch((error: unknown) => {
    if (errnoOf(error) === "ENOENT") return undefined;
    throw error;
  });

/** Whether an absolute path is that folder, or below it. */
export const isWithin = (path: string, dir: string): boolean => join(path, sep).startsWith(join(dir, sep));
