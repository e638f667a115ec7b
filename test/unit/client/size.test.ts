import { gzipSync } from "node:zlib";
import { build } from "esbuild";
import { expect, it } from "vitest";

it("gives a browser the SDK, the add-on and the component in under 30 KB, with no zod", async () => {
  const { outputFiles, metafile } = await build({
    stdin: {
      contents: ["index.ts", "xterm.ts", "react.tsx"].map((entry) => `export * from "./${entry}";`).join(""),
      resolveDir: "src/client",
    },
    bundle: true,
    minify: true,
    format: "esm",
    jsx: "automatic",
    external: ["@xterm/*", "react"],
    write: false,
    metafile: true,
  });
  expect(Object.keys(metafile.inputs).filter((path) => /node_modules\/(zod|ws)\//.test(path))).toEqual([]);
  expect(gzipSync(outputFiles[0]?.contents ?? "").length).toBeLessThan(30_000);
});
