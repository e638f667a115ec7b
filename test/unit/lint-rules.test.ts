import { spawnSync } from "node:child_process";
import { cp, mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { expect, it } from "vitest";
import { tempDir } from "../support/temp-dir.ts";

/** The files among these in which the project's Biome configuration finds a breach of the rule. */
async function breaches(rule: string, files: Record<string, string>): Promise<string[]> {
  await using dir = await tempDir();
  for (const config of ["biome.json", ".gitignore"]) await cp(config, join(dir.path, config));
  for (const [path, text] of Object.entries(files)) {
    await mkdir(dirname(join(dir.path, path)), { recursive: true });
    await writeFile(join(dir.path, path), text);
  }
  const args = ["lint", "--reporter=github", "--max-diagnostics=none", "src"];
  const { stdout } = spawnSync(resolve("node_modules/.bin/biome"), args, { cwd: dir.path, encoding: "utf8" });
  const found = stdout.matchAll(new RegExp(`^::error title=lint/\\w+/${rule},file=\\S*?(src/[^,]+)`, "gm"));
  return [...found].map(([, path]) => path as string).sort();
}

it("catches a floating promise, also from another file", async () => {
  const files = {
    "src/sidecar/save.ts": "export async function save(): Promise<void> {}\n",
    "src/sidecar/floating.ts": 'import { save } from "./save.ts";\nsave();\n',
    "src/sidecar/awaited.ts": 'import { save } from "./save.ts";\nawait save();\n',
  };
  expect(await breaches("noFloatingPromises", files)).toEqual(["src/sidecar/floating.ts"]);
});

it("lets each folder import only from those that it may", async () => {
  const mayImport: Record<string, string[]> = {
    protocol: [],
    worker: ["protocol", "proxy", "durable"],
    durable: ["protocol", "proxy"],
    proxy: ["protocol"],
    sidecar: ["protocol"],
    client: ["protocol"],
    cli: ["protocol", "client", "sidecar"],
    console: ["protocol", "client"],
  };
  const files: Record<string, string> = {};
  const forbidden: string[] = [];
  for (const [from, allowed] of Object.entries(mayImport)) {
    for (const to of Object.keys(mayImport).filter((folder) => folder !== from)) {
      const imports = {
        [`src/${from}/to-${to}.ts`]: `import "../${to}/x.ts";\n`,
        [`src/${from}/a/b/to-${to}.ts`]: `await import("../../../${to}/c/x.ts");\n`,
      };
      Object.assign(files, imports);
      if (!allowed.includes(to)) forbidden.push(...Object.keys(imports));
    }
  }
  expect(await breaches("noRestrictedImports", files)).toEqual(forbidden.sort());
});

// Biome's rule cannot tell a type's import from a value's.
it("lets the Worker take only types from the objects, beside the stubs that reach them", async () => {
  const sources = (await readdir("src/worker", { recursive: true })).filter((path) => path.endsWith(".ts"));
  const texts = await Promise.all(sources.map((path) => readFile(join("src/worker", path), "utf8")));
  const imports = texts.flatMap((text) => [...text.matchAll(/^import (?!type )[^;]*"[./]*(durable\/[^"]*)";/gm)]);
  expect(new Set(imports.map(([, path]) => path))).toEqual(new Set(["durable/env.ts"]));
});
