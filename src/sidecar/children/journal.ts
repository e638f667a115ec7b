import { randomUUID } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { parseJson } from "../../protocol/parse.ts";
import type { Log } from "../contracts.ts";
import { identify, processTable } from "./process-table.ts";
import { ProcessTree } from "./tree.ts";

const Entry = z.object({ version: z.literal(1), identity: z.string() });
const OWNER = "sidecar";

/**
 * One folder for each run of the sidecar, with a file for the sidecar and one for each live child. The folder's name
 * begins every child's mark, so even a child that a crash kept out of the journal is found.
 */
export class Journal {
  readonly id = randomUUID();
  readonly #dir: string;

  private constructor(root: string) {
    this.#dir = join(root, this.id);
    mkdirSync(this.#dir, { recursive: true, mode: 0o700 });
  }

  /** First ends whatever earlier runs left behind. */
  static async open(root: string, graceMs: number, log: Log): Promise<Journal> {
    const journal = new Journal(root);
    journal.add(OWNER, (await identify(process.pid)) ?? "");
    const earlier = readdirSync(root).filter((id) => id !== journal.id && z.uuid().safeParse(id).success);
    for (const id of earlier) {
      const owner = readIdentity(join(root, id, OWNER));
      // A copied state folder names the children of a sidecar that is still running.
      if (!(await processTable()).some((row) => row.identity === owner)) {
        const orphans = treeOf(join(root, id), id);
        const count = (await orphans.members()).length;
        if (count > 0) log("warn", "orphans.ended", { count, survivors: await orphans.end(graceMs) });
      }
      rmSync(join(root, id), { recursive: true, force: true });
    }
    return journal;
  }

  add(name: string, identity: string): void {
    const entry: z.infer<typeof Entry> = { version: 1, identity };
    writeFileSync(join(this.#dir, name), JSON.stringify(entry), { mode: 0o600 });
  }

  remove(name: string): void {
    rmSync(join(this.#dir, name), { force: true });
  }

  /** Ends all that this run started, daemons that outlived their session included. Gives the number of survivors. */
  async close(graceMs: number): Promise<number> {
    const survivors = await new ProcessTree(this.id, []).end(graceMs);
    if (survivors === 0) rmSync(this.#dir, { recursive: true, force: true });
    return survivors;
  }
}

function treeOf(dir: string, mark: string): ProcessTree {
  return new ProcessTree(
    mark,
    readdirSync(dir).flatMap((name) => readIdentity(join(dir, name)) ?? []),
  );
}

function readIdentity(path: string): string | undefined {
  try {
    return parseJson(Entry, readFileSync(path, "utf8"), "journal").identity;
  } catch {
    // A crash can leave an entry half written. The mark still finds that child.
    return undefined;
  }
}
