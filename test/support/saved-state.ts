import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import type { SavedSession, StartOptions } from "../../src/client/index.ts";
import type { TestSandbox } from "./gateway.ts";

/** Each release's state is one gzipped `SavedState` here. scripts/save-state.ts writes it, and it never changes after. */
export const SAVED_STATES = "test/fixtures/saved-state";

/** By relative path, in base64. */
export type Files = Record<string, string>;

export type SavedState = {
  gateway: Files;
  sidecar: Files;
  /** Its token is the first, which was rotated since. */
  sandbox: TestSandbox;
  deletedSandboxId: string;
  filesystemIncarnationId: string | undefined;
  keys: { live: string; revoked: string };
  /** It was claimed, at this handle's generation, and stopped. */
  session: SavedSession;
  eventCursor: number;
};

export const SAVED_START: StartOptions = { harness: "cli-base", sessionId: "kept", operationId: "first-start" };
export const SAVED_VARIABLES = { SAVED_VALUE: "from an earlier release" };

export function readFiles(folder: string, wanted: RegExp): Files {
  const entries = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const paths = entries.map(({ parentPath, name }) => relative(folder, join(parentPath, name)));
  return Object.fromEntries(
    paths.filter((path) => wanted.test(path)).map((path) => [path, readFileSync(join(folder, path), "base64")]),
  );
}

export function writeFiles(folder: string, files: Files): void {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true, mode: 0o700 });
    writeFileSync(join(folder, path), content, { encoding: "base64", mode: 0o600 });
  }
}
