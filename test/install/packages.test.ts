import { existsSync } from "node:fs";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";
import { beforeAll, expect, it, vi } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { cleanEnv, Program, SYSTEM_NODE, startGateway, tempDir } from "../support/stack.ts";

// Each test installs a package outside the checkout, as a user would, so these need the npm registry.
vi.setConfig({ testTimeout: 600_000 });

const CLIENT_MAX_GZIPPED_BYTES = 30_000;
let scratch: string;

async function run(executable: string, args: string[], cwd: string, env = process.env): Promise<string> {
  await using program = new Program(executable, args, { cwd, env });
  const { code, stdout, stderr } = await program.finished();
  expect(code, stdout + stderr).toBe(0);
  return stdout;
}

const tarball = (name: string): string => join(scratch, `${name}-${manifest.version}.tgz`);

/** Makes a project that depends on these, and gives its folder. */
async function install(project: string, ...specs: string[]): Promise<string> {
  const folder = join(scratch, project);
  await mkdir(folder);
  await writeFile(join(folder, "package.json"), '{"type":"module"}');
  const env = { ...process.env, PATH: `${dirname(SYSTEM_NODE)}:${process.env.PATH}` };
  await run("npm", ["install", "--no-audit", "--no-fund", "--prefer-offline", ...specs], folder, env);
  return folder;
}

const installedBaton = (folder: string, args: string[], env = {}): Program =>
  new Program(join(folder, "node_modules/.bin/baton"), args, { cwd: folder, env: { ...cleanEnv(folder), ...env } });

/** The main job: a prompt that is sent twice runs once, and a superseded holder cannot write. */
const MAIN_JOB = `
import { Baton } from "baton-client";
const { url, apiKey, sandboxId } = JSON.parse(process.argv[2]);
const sandbox = new Baton({ url, apiKey }).sandbox(sandboxId);
const session = await sandbox.start({ harness: "cli-base" });
const first = await session.claim("first");
for (let n = 0; n < 2; n++) await first.prompt("echo ran >> count", { operationId: "once" });
const second = await session.claim("second");
const refusal = await first.prompt("echo stale >> count").catch((error) => error.code);
let drawn = "";
await new Promise((seen) => {
  const onOutput = (bytes) => /count=\\w+\\./.test((drawn += Buffer.from(bytes))) && seen();
  session.attach({ cols: 80, rows: 24, observe: true, onOutput }).then(() => second.prompt('echo count=$(tr -d "\\\\n" < count).'));
});
console.log(refusal, /count=\\w+/.exec(drawn)[0]);
process.exit();
`;
let clientApp: string;

async function expectMainJob(access: object): Promise<void> {
  const printed = await run(SYSTEM_NODE, ["job.js", JSON.stringify(access)], clientApp, cleanEnv(clientApp));
  expect(printed).toBe("STALE_STATE count=ran\n");
}

beforeAll(async () => {
  const dir = await tempDir();
  scratch = dir.path;
  await run(process.execPath, ["scripts/pack.ts", scratch], ".");
  clientApp = await install("client", tarball("baton-client"));
  await writeFile(join(clientApp, "job.js"), MAIN_JOB);
  return () => dir[Symbol.asyncDispose]();
}, 600_000);

it.each([
  ["its tarball", () => tarball("baton")],
  ["a git URL", () => `git+file://${resolve(".")}`],
])("runs the main job with baton installed from %s", async (source, spec) => {
  const folder = await install(source.replaceAll(" ", "-"), spec());
  await using up = installedBaton(folder, ["up", "--port", "0", "--json"]);
  const access = await up.firstJsonLine<{ url: string }>();
  await expectMainJob(access);
  expect(await (await fetch(access.url)).text()).toContain("<script");
});

it("links a sandbox with baton-sidecar, which has no Workers runtime", async () => {
  const folder = await install("sidecar", tarball("baton-sidecar"));
  expect(existsSync(join(folder, "node_modules/workerd"))).toBe(false);
  await using gateway = await startGateway();
  const { sidecarToken } = await gateway.createSandbox();
  await using sidecar = installedBaton(folder, ["sidecar", "--gateway", gateway.url, "--json"], {
    BATON_SIDECAR_TOKEN: sidecarToken,
  });
  await expectMainJob({ url: gateway.url, apiKey: gateway.apiKey, ...(await sidecar.firstJsonLine<object>()) });

  await using up = installedBaton(folder, ["up", "--port", "0"]);
  expect(await up.finished()).toMatchObject({ code: 1, stderr: expect.stringContaining("has no gateway") });
});

it("gives a web app a small baton-client, with its types", async () => {
  const peers = ["react", "@types/react", "@xterm/xterm"] as const;
  const folder = await install(
    "web",
    tarball("baton-client"),
    ...peers.map((p) => `${p}@${manifest.devDependencies[p]}`),
  );
  expect(existsSync(join(folder, "node_modules/workerd"))).toBe(false);
  const app = ["", "/xterm", "/react"].map((entry, n) => `export * as entry${n} from "baton-client${entry}";`);
  const typed = [
    'import type { Control } from "baton-client";',
    "// @ts-expect-error: it would not be one if the types had decayed to any.",
    "export const generation = (control: Control): string => control.generation;",
  ];
  await writeFile(join(folder, "app.ts"), [...app, ...typed].join("\n"));
  const strict = ["--strict", "--noEmit", "--module", "nodenext", "--lib", "esnext,dom"];
  await run(resolve("node_modules/.bin/tsc"), [...strict, "app.ts"], folder);

  const outfile = join(folder, "app.js");
  const external = ["react", "@xterm/*"];
  await build({ entryPoints: [join(folder, "app.ts")], outfile, bundle: true, minify: true, format: "esm", external });
  expect(gzipSync(await readFile(outfile)).length).toBeLessThan(CLIENT_MAX_GZIPPED_BYTES);
});
