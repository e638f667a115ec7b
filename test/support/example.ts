import { join } from "node:path";
import { build } from "esbuild";
import { cleanEnv, Program, SYSTEM_NODE } from "./program.ts";
import type { Stack } from "./stack.ts";

/** What the examples read to find their sandbox. */
export const exampleEnv = ({ gateway, sidecar }: Stack): Record<string, string> => ({
  ...cleanEnv(sidecar.home),
  BATON_GATEWAY: gateway.url,
  BATON_API_KEY: gateway.apiKey,
  BATON_SANDBOX: sidecar.sandboxId,
  PORT: "0",
});

/** Runs an example as it is written, in `folder`, on the oldest Node here. */
export async function runExample(path: string, args: string[], stack: Stack, folder: string): Promise<Program> {
  const outfile = join(folder, "example.mjs");
  const js = 'import { createRequire } from "node:module"; const require = createRequire(import.meta.url);';
  await build({
    entryPoints: [path],
    outfile,
    bundle: true,
    format: "esm",
    platform: "node",
    target: "node20",
    banner: { js },
    tsconfig: "test/tsconfig.json",
  });
  return new Program(SYSTEM_NODE, [outfile, ...args], { env: exampleEnv(stack), cwd: folder });
}
