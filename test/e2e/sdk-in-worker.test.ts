import { writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { join } from "node:path";
import { build } from "esbuild";
import { expect, it } from "vitest";
import { okJson, Program, startStack, tempDir } from "../support/stack.ts";

const CONFIG = `using Workerd = import "/workerd/workerd.capnp";
const config :Workerd.Config = (
  services = [
    (name = "app", worker = (modules = [(name = "app", esModule = embed "app.js")], compatibilityDate = "2026-11-17")),
    (name = "internet", network = (allow = ["127.0.0.1/32"])),
  ],
  sockets = [(name = "http", address = "127.0.0.1:0", service = "app")],
);`;

it("starts, prompts and attaches from inside a Worker", async () => {
  await using stack = await startStack();
  await using folder = await tempDir();
  const outfile = join(folder.path, "app.js");
  await build({
    entryPoints: ["test/fixtures/sdk-worker.ts"],
    outfile,
    bundle: true,
    format: "esm",
    conditions: ["workerd"],
    external: ["node:*"],
  });
  await writeFile(join(folder.path, "app.capnp"), CONFIG);
  const binary: string = createRequire(import.meta.url)("workerd").default;
  await using workerd = new Program(binary, ["serve", "app.capnp", "--control-fd", "1"], { env: {}, cwd: folder.path });
  const { port } = await workerd.firstJsonLine<{ port: number }>();

  const { url, apiKey } = stack.gateway;
  const body = JSON.stringify({ url, apiKey, sandboxId: stack.sidecar.sandboxId });
  expect(await okJson(fetch(`http://127.0.0.1:${port}`, { method: "POST", body }))).toMatchObject({
    output: expect.stringMatching(/prompted 2.*typed 3/s),
    exit: { exitCode: 5 },
  });
});
