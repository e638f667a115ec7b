import { allSandboxes } from "../client/all-sandboxes.ts";
import type { Baton } from "../client/index.ts";
import { BatonError } from "../protocol/error-table.ts";
import { UsageError } from "./exit.ts";

const SANDBOX_ID = /^sbx-[0-9a-f]{16}/;

/** An id is never looked up as a name, since a machine that enrols chooses its own. */
export async function sandboxIdOf(baton: Baton, idOrName: string): Promise<string> {
  if (SANDBOX_ID.test(idOrName)) return idOrName;
  const ids = (await allSandboxes(baton)).filter(({ name }) => name === idOrName).map(({ id }) => id);
  if (ids.length > 1) throw new UsageError(`${ids.length} sandboxes are named ${idOrName}. Give its id instead.`);
  if (ids[0]) return ids[0];
  throw new BatonError("NOT_FOUND", `No sandbox has the id or name ${idOrName}. See \`baton sandboxes ls\`.`);
}
