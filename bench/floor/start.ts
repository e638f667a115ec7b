import { once } from "node:events";
import { copyFile, symlink } from "node:fs/promises";
import { createRequire } from "node:module";
import { join, resolve } from "node:path";
import { build } from "esbuild";
import { cleanEnv, Program, SYSTEM_NODE, tempDir } from "../../test/support/stack.ts";
import { listening } from "../terminals/servers.ts";
import { PROMPT, Viewer } from "../terminals/viewer.ts";

const PORTS = { workerd: 7010, upstream: 7011 };

export type Floor = AsyncDisposable & {
  url: string;
  pid: number;
  /** A viewer of this program, which a bare sidecar runs behind a bare relay. */
  relay(program: string): Promise<Viewer>;
};

/** A bare Worker on the gateway's own workerd: `/object/<name>` does one SQLite write, and most paths are proxied. */
export async function startFloor(upstreamFolder: string): Promise<Floor> {
  const parts = new AsyncDisposableStack();
  const { path } = parts.use(await tempDir());
  const entryPoints = ["worker", "upstream", "relayed-shell"].map((name) => `bench/floor/${name}.ts`);
  await symlink(resolve("node_modules"), join(path, "node_modules"));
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
  const url = `http://127.0.0.1:${PORTS.workerd}`;
  return {
    url,
    pid: workerd.pid,
    async relay(program: string): Promise<Viewer> {
      const socketUrl = `${url}/relay/one`;
      const viewer = new RawViewer(socketUrl, [], {});
      await once(viewer.socket, "open");
      const args = [join(path, "relayed-shell.mjs"), socketUrl, program];
      parts.use(new Program(SYSTEM_NODE, args, { env: cleanEnv(path) }));
      await viewer.shown(PROMPT);
      return viewer;
    },
    [Symbol.asyncDispose]: () => parts.disposeAsync(),
  };
}

class RawViewer extends Viewer {
  type(text: string): void {
    this.socket.send(text);
  }

  protected receive(data: Buffer): void {
    this.write(data);
  }
}
