import { copyFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { join } from "node:path";
import { build } from "esbuild";
import { Program, SYSTEM_NODE, tempDir } from "../../test/support/stack.ts";
import { listening } from "../terminals/servers.ts";

const PORTS = { workerd: 7010, upstream: 7011 };

export type Floor = AsyncDisposable & { url: string; pid: number };

/** A bare Worker on the gateway's own workerd: `/object/<name>` does one SQLite write, and other paths are proxied. */
export async function startFloor(upstreamFolder: string): Promise<Floor> {
  const parts = new AsyncDisposableStack();
  const { path } = parts.use(await tempDir());
  const entryPoints = { worker: "bench/floor/worker.ts", upstream: "bench/floor/upstream.ts" };
  await build({ entryPoints, outdir: path, format: "esm", target: "node20", outExtension: { ".js": ".mjs" } });
  await copyFile("bench/floor/workerd.capnp", join(path, "workerd.capnp"));

  const upstream = parts.use(
    new Program(SYSTEM_NODE, [join(path, "upstream.mjs"), String(PORTS.upstream)], { env: {}, cwd: upstreamFolder }),
  );
  const addresses = ["-s", `http=127.0.0.1:${PORTS.workerd}`, "-e", `upstream=127.0.0.1:${PORTS.upstream}`];
  const binary: string = createRequire(import.meta.url)("workerd").default;
  const workerd = parts.use(
    new Program(binary, ["serve", "workerd.capnp", ...addresses, "-d", `objects=${path}`], { env: {}, cwd: path }),
  );
  await Promise.all([listening(upstream, PORTS.upstream), listening(workerd, PORTS.workerd)]);
  return {
    url: `http://127.0.0.1:${PORTS.workerd}`,
    pid: workerd.pid,
    [Symbol.asyncDispose]: () => parts.disposeAsync(),
  };
}
