import { chmod, mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { type BuildOptions, build, type Metafile } from "esbuild";
import { parse } from "smol-toml";
import manifest from "../package.json" with { type: "json" };
import { bundleConsole } from "./console.ts";
import { licenceNotices } from "./notices.ts";

// Paths are relative to the repository's root, where npm, wrangler and vitest all run this.
const COMMON = { bundle: true, format: "esm", logLevel: "warning", metafile: true } as const satisfies BuildOptions;

/** What `#console` resolves to. The page travels inside the Worker, so that one file runs anywhere. */
export async function buildConsole(): Promise<Metafile> {
  const { files, metafile } = await bundleConsole();
  await mkdir("dist", { recursive: true });
  await writeFile("dist/console.js", `export default ${JSON.stringify(files)};\n`);
  return metafile;
}

async function buildWorker(): Promise<Metafile[]> {
  const consoleInputs = await buildConsole();
  const { build: _, main, ...config } = parse(await readFile("wrangler.toml", "utf8"));
  const { metafile } = await build({
    ...COMMON,
    entryPoints: [String(main)],
    outfile: "dist/gateway/worker.js",
    target: "es2024",
    conditions: ["workerd", "worker"],
    external: ["cloudflare:*", "node:*"],
  });
  const prebuilt = { ...config, main: "worker.js", no_bundle: true };
  await writeFile("dist/gateway/wrangler.json", JSON.stringify(prebuilt, null, 2));
  return [consoleInputs, metafile];
}

async function buildCli(): Promise<Metafile> {
  const { metafile } = await build({
    ...COMMON,
    entryPoints: { cli: "src/cli/main.ts" },
    outdir: "dist",
    platform: "node",
    target: "node20",
    // Every chunk lies directly in dist/, so that any of them finds dist/gateway beside itself.
    // What a command imports with `import()` goes in a chunk of its own, which other commands never parse.
    splitting: true,
    chunkNames: "chunk-[hash]",
    external: Object.keys(manifest.dependencies),
    // Bundled CommonJS libraries require Node's own modules.
    banner: {
      js: '#!/usr/bin/env node\nimport { createRequire as __createRequire } from "node:module";\nconst require = __createRequire(import.meta.url);',
    },
  });
  await chmod("dist/cli.js", 0o755);
  return metafile;
}

export async function buildAll(): Promise<void> {
  await rm("dist", { recursive: true, force: true });
  const bundles = await Promise.all([buildWorker(), buildCli()]);
  await writeFile("dist/NOTICES.txt", await licenceNotices(bundles.flat()));
}
