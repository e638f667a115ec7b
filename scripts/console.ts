import { readFile } from "node:fs/promises";
import { basename, extname } from "node:path";
import { build, type Metafile } from "esbuild";
import type { ConsoleFile } from "#console";

const MEDIA_TYPES: Record<string, string> = {
  ".js": "text/javascript; charset=utf-8",
  ".css": "text/css; charset=utf-8",
};

/** The console's files by URL path. All but the page have their content's hash in their name. */
export async function bundleConsole(): Promise<{ files: Record<string, ConsoleFile>; metafile: Metafile }> {
  const { outputFiles, metafile } = await build({
    entryPoints: ["src/console/main.ts"],
    bundle: true,
    format: "esm",
    splitting: true,
    minify: true,
    target: "es2022",
    outdir: "assets",
    entryNames: "[name]-[hash]",
    loader: { ".svg": "dataurl", ".png": "dataurl", ".woff2": "dataurl" },
    write: false,
    metafile: true,
    logLevel: "warning",
  });
  const files: Record<string, ConsoleFile> = {};
  for (const { path, text } of outputFiles) {
    files[`/assets/${basename(path)}`] = { type: MEDIA_TYPES[extname(path)] as string, body: text };
  }
  const tags = Object.entries(metafile.outputs)
    .filter(([, output]) => output.entryPoint === "src/console/main.ts")
    .flatMap(([path, { cssBundle, imports }]) => [
      ...(cssBundle ? [`<link rel="stylesheet" href="/${cssBundle}">`] : []),
      ...imports
        .filter(({ kind }) => kind === "import-statement")
        .map((chunk) => `<link rel="modulepreload" href="/${chunk.path}">`),
      `<script type="module" src="/${path}"></script>`,
    ]);
  const page = await readFile("src/console/index.html", "utf8");
  files["/"] = { type: "text/html; charset=utf-8", body: page.replace("</head>", `${tags.join("\n")}\n</head>`) };
  return { files, metafile };
}
