import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import type { Metafile } from "esbuild";

/** The licences of the libraries that went into these bundles, which ask to be passed on with their code. */
export async function licenceNotices(bundles: Metafile[]): Promise<string> {
  const paths = bundles.flatMap(({ inputs }) => Object.keys(inputs));
  const folders = new Set(paths.flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []));
  const notices = [...folders].sort().map(async (folder) => {
    const { name, version, license } = JSON.parse(await readFile(join(folder, "package.json"), "utf8"));
    const files = (await readdir(folder)).filter((file) => /^(licen[cs]e|notice)/i.test(file));
    const texts = await Promise.all(files.map((file) => readFile(join(folder, file), "utf8")));
    return [`==== ${name} ${version} (${license})`, ...texts].join("\n\n");
  });
  return `Libraries bundled into this package, with their licences.\n\n${(await Promise.all(notices)).join("\n\n")}\n`;
}
