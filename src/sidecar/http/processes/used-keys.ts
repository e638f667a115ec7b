import { mkdir, readdir, rm, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { sha256Hex } from "#sha256";
import { HOUR_MS, LEDGER_RETENTION_MS } from "../../../protocol/limits.ts";

/** The idempotency keys that have started a process, as empty files, so that a restart does not forget them. */
export class UsedKeys {
  readonly #dir: string;
  #prunedAtMs = 0;

  constructor(stateDir: string) {
    this.#dir = join(stateDir, "process-keys-v1");
  }

  /** False if the key was already used. */
  async take(key: string): Promise<boolean> {
    await mkdir(this.#dir, { recursive: true, mode: 0o700 });
    if (Date.now() - this.#prunedAtMs > HOUR_MS) {
      this.#prunedAtMs = Date.now();
      // Keys that outstay their time do no harm, and the next pass tries again.
      this.#prune().catch(() => {});
    }
    try {
      await writeFile(this.#pathOf(key), "", { flag: "wx", mode: 0o600 });
      return true;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === "EEXIST") return false;
      throw error;
    }
  }

  giveBack(key: string): Promise<void> {
    return rm(this.#pathOf(key), { force: true });
  }

  #pathOf(key: string): string {
    return join(this.#dir, sha256Hex(key));
  }

  async #prune(): Promise<void> {
    for (const name of await readdir(this.#dir)) {
      const path = join(this.#dir, name);
      if (Date.now() - (await stat(path)).mtimeMs > LEDGER_RETENTION_MS) await rm(path);
    }
  }
}
