import { lstat, realpath, stat } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import * as z from "zod";
import { BatonError } from "../../../protocol/errors.ts";
import { SystemText } from "../../../protocol/fields.ts";
import { ifPresent, isWithin } from "../../paths.ts";
import { pointer } from "./leaves.ts";
import type { Plan } from "./plan.ts";

export const InlineResource = z.strictObject({ kind: z.literal("inline"), name: z.string(), content: z.string() });
const InlineFile = z.strictObject({
  path: SystemText.min(1),
  resource: InlineResource,
  executable: z.boolean().optional(),
});

/** Where a write to `path` would land. A dangling link fails, since its target could be anywhere. */
async function destination(path: string): Promise<string> {
  return (await ifPresent(lstat(path))) ? realpath(path) : join(await destination(dirname(path)), basename(path));
}

/** Plans the profile's inline files, and returns their paths. */
export async function planInlineFiles(plan: Plan, hiddenDirs: string[]): Promise<string[]> {
  const paths = new Set<string>();
  for (const [index, entry] of (plan.profile.resources?.files ?? []).entries()) {
    const at = pointer("/resources/files", index);
    const file = InlineFile.safeParse(entry).data;
    if (!file) {
      plan.unsupported(at, "Only a file with a path and an inline resource can be written.");
      continue;
    }
    const fault = (text: string): BatonError => new BatonError("VALIDATION_ERROR", `profile: ${at}/path ${text}.`);
    const path = await destination(resolve(plan.cwd, file.path)).catch((error: NodeJS.ErrnoException) => {
      throw fault(`cannot be written (${error.code})`);
    });
    if (path === plan.cwd || !isWithin(path, plan.cwd)) throw fault("must stay inside the working folder");
    const hidden = await Promise.all(hiddenDirs.map(destination));
    if (hidden.some((dir) => isWithin(path, dir))) throw fault("is in a state folder of Baton's");
    if (paths.has(path)) throw fault("names the same file as an earlier entry");
    const existing = await stat(path).catch(() => undefined);
    if (file.path.endsWith("/") || existing?.isFile() === false) throw fault("is not a regular file");
    paths.add(path);
    // A replaced file stays as private as it was.
    const plainMode = (existing?.mode ?? 0o644) & 0o666;
    const mode = file.executable ? plainMode | ((plainMode & 0o444) >> 2) : plainMode;
    plan.files.push({ path, content: file.resource.content, mode });
    plan.applied(at, "workspace-file");
  }
  return [...paths];
}
