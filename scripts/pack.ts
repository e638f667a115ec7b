// `npm run pack -- [folder]` writes the three packages' tarballs into the folder, by default dist/packages.
import { execFileSync } from "node:child_process";
import { cp, mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, join, resolve } from "node:path";
import { build, type Metafile } from "esbuild";
import manifest from "../package.json" with { type: "json" };
import { buildAll } from "./bundles.ts";
import { licenceNotices } from "./notices.ts";

const { version, license, type, engines, bin, dependencies, devDependencies } = manifest;
const SHARED = { version, license, type, engines };

const run = (program: string, args: string[]): void => void execFileSync(program, args, { stdio: "inherit" });

/** The whole CLI but the gateway, and so without workerd's download. */
async function stageSidecar(folder: string): Promise<object> {
  const wanted = (path: string): boolean => !["gateway", "console.js", "packages"].includes(basename(path));
  await cp("dist", join(folder, "dist"), { recursive: true, filter: wanted });
  const { workerd: _, ...lightDependencies } = dependencies;
  const description = "Baton's sidecar and command line, without the gateway";
  return { description, bin, dependencies: lightDependencies };
}

const CLIENT_ENTRIES = { ".": "index", "./xterm": "xterm", "./react": "react" };
// The add-on mends xterm's internals, which any minor version may change.
const CLIENT_PEERS = { react: ">=18", "@xterm/xterm": "~6.0.0" };
// Only the types refer to zod. None of its code is loaded.
const CLIENT_DEPENDENCIES = ["ws", "zod", "eventsource-parser", "@xterm/addon-fit", "@xterm/addon-unicode11"] as const;

async function stageClient(folder: string): Promise<object> {
  const bundle = (platform: "browser" | "node"): Promise<Metafile> =>
    build({
      entryPoints: Object.values(CLIENT_ENTRIES).map((name) => `./src/client/${name}`),
      outdir: join(folder, platform),
      bundle: true,
      splitting: true,
      format: "esm",
      target: "es2022",
      platform,
      external: [...CLIENT_DEPENDENCIES, ...Object.keys(CLIENT_PEERS)],
      metafile: true,
    }).then(({ metafile }) => metafile);
  const bundles = await Promise.all([bundle("browser"), bundle("node")]);
  await writeFile(join(folder, "NOTICES.txt"), await licenceNotices(bundles));
  run("tsc", ["-p", "scripts/tsconfig.client-types.json", "--outDir", join(folder, "types")]);

  const exports = Object.entries(CLIENT_ENTRIES).map(([path, name]) => {
    const web = `./browser/${name}.js`;
    return [path, { types: `./types/client/${name}.d.ts`, workerd: web, browser: web, default: `./node/${name}.js` }];
  });
  return {
    description: "Baton's SDK for browsers, Node and Workers, with an xterm.js add-on and a React component",
    sideEffects: false,
    exports: Object.fromEntries(exports),
    dependencies: Object.fromEntries(CLIENT_DEPENDENCIES.map((name) => [name, devDependencies[name]])),
    peerDependencies: CLIENT_PEERS,
    peerDependenciesMeta: Object.fromEntries(Object.keys(CLIENT_PEERS).map((name) => [name, { optional: true }])),
  };
}

const destination = resolve(process.argv[2] ?? "dist/packages");
const pack = (folder: string): void =>
  run("npm", ["pack", folder, "--ignore-scripts", "--loglevel=error", "--pack-destination", destination]);

await buildAll();
await mkdir(destination, { recursive: true });
pack(".");
for (const [name, stage] of Object.entries({ "baton-sidecar": stageSidecar, "baton-client": stageClient })) {
  const folder = await mkdtemp(join(tmpdir(), `${name}-`));
  await using _ = { [Symbol.asyncDispose]: () => rm(folder, { recursive: true }) };
  await writeFile(join(folder, "package.json"), JSON.stringify({ name, ...SHARED, ...(await stage(folder)) }, null, 2));
  await cp("LICENSE", join(folder, "LICENSE"));
  pack(folder);
}
