import { once } from "node:events";
import { existsSync } from "node:fs";
import { readFile, stat, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { dirname, join } from "node:path";
import { buffer } from "node:stream/consumers";
import { expect, it } from "vitest";
import { baton, cleanEnv, type Program, tempDir } from "../support/stack.ts";

type Binding = { name: string; type: string; text?: string };
type Upload = { bindings: Binding[]; keep_bindings?: string[] };
type Account = AsyncDisposable & { env: Record<string, string>; uploads: Upload[] };

/** A stand-in for as much of Cloudflare's API as wrangler needs. It shows what is sent, not that Cloudflare takes it. */
async function standInAccount(worker: "absent" | "deployed" | "unreadable"): Promise<Account> {
  const uploads: Upload[] = [];
  const server = createServer((request, response) => {
    void buffer(request).then(async (body) => {
      const path = new URL(request.url as string, "http://api").pathname;
      const answer = (status: number, fields: object): void =>
        void response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(fields));
      const ok = (result: unknown): void => answer(200, { success: true, errors: [], result });
      const fail = (status: number, code: number): void =>
        answer(status, { success: false, errors: [{ code, message: "no" }] });

      if (worker === "unreadable") return fail(403, 10_000);
      if (request.headers["content-type"]?.startsWith("multipart/")) {
        const form = await new Response(body, {
          headers: { "content-type": request.headers["content-type"] },
        }).formData();
        uploads.push(JSON.parse(form.get("metadata") as string));
        return ok({ id: "0".repeat(32), startup_time_ms: 1 });
      }
      if (path.endsWith("/workers/subdomain")) return ok({ subdomain: "example" });
      if (path.endsWith("/workers/scripts")) return ok([]);
      if (worker === "absent" && uploads.length === 0) return fail(404, 10_007);
      if (path.endsWith("/secrets")) return ok(["BATON_ROOT_KEY", "BATON_SIGNING_KEY"].map((name) => ({ name })));
      ok({
        deployments: [],
        subdomain: { enabled: true, previews_enabled: false },
        default_environment: { environment: "production", script: { last_deployed_from: "wrangler" } },
      });
    });
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const env = {
    CLOUDFLARE_API_BASE_URL: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    CLOUDFLARE_API_TOKEN: "stand-in",
    CLOUDFLARE_ACCOUNT_ID: "0".repeat(32),
  };
  return { env, uploads, [Symbol.asyncDispose]: () => server[Symbol.asyncDispose]() };
}

/** Wrangler needs the tools' Node, and has nowhere to report to or to look for updates. */
const toolEnv = (home: string): Record<string, string> => ({
  ...cleanEnv(home),
  PATH: `${dirname(process.execPath)}:${process.env.PATH}`,
  WRANGLER_SEND_METRICS: "false",
  WRANGLER_HIDE_BANNER: "true",
  npm_config_offline: "true",
  npm_config_update_notifier: "false",
});

async function deploy(home: string, args: string[], env = {}): ReturnType<Program["finished"]> {
  await using program = baton(["deploy", "--state", home, ...args], { env: { ...toolEnv(home), ...env }, cwd: home });
  return await program.finished();
}

it("passes a dry run with every binding and setting, and saves nothing", async () => {
  await using home = await tempDir();
  const { code, stdout, stderr } = await deploy(home.path, ["--dry-run"], { BATON_MAX_VIEWERS: "7" });
  expect(code, stderr).toBe(0);
  for (const name of ["ACCOUNT", "SANDBOX", "SESSION", 'BATON_MAX_VIEWERS ("7")'])
    expect(stdout).toContain(`env.${name}`);
  expect(stdout + stderr).not.toContain("baton_root_");
  expect(existsSync(join(home.path, "deployments"))).toBe(false);
});

it("refuses a bad name or setting before it runs wrangler", async () => {
  await using home = await tempDir();
  expect(await deploy(home.path, ["--dry-run", "--name", "../x"])).toMatchObject({ code: 2, stdout: "" });
  const { stdout, stderr } = await deploy(home.path, ["--dry-run"], { BATON_MAX_VIEWERS: "many" });
  expect({ stdout, stderr }).toEqual({ stdout: "", stderr: expect.stringContaining("BATON_MAX_VIEWERS") });
});

it("gives a new Worker the secrets that it saves, and prints neither", async () => {
  await using home = await tempDir();
  await using account = await standInAccount("absent");
  const { code, stdout, stderr } = await deploy(home.path, [], account.env);
  expect(code, stdout + stderr).toBe(0);
  const path = join(home.path, "deployments/baton/secrets.json");
  expect((await stat(path)).mode & 0o777).toBe(0o600);
  const saved = JSON.parse(await readFile(path, "utf8"));
  for (const name of ["BATON_ROOT_KEY", "BATON_SIGNING_KEY"]) {
    expect(account.uploads[0]?.bindings).toContainEqual({ name, type: "secret_text", text: saved[name] });
    expect(stdout + stderr).not.toContain(saved[name]);
  }
});

it("keeps the secrets and settings of a Worker that was deployed from elsewhere", async () => {
  await using home = await tempDir();
  await using account = await standInAccount("deployed");
  const { code, stdout, stderr } = await deploy(home.path, [], account.env);
  expect(code, stdout + stderr).toBe(0);
  expect(account.uploads).toHaveLength(1);
  expect(account.uploads[0]?.bindings.filter(({ type }) => type === "secret_text")).toEqual([]);
  expect(account.uploads[0]?.keep_bindings).toEqual(expect.arrayContaining(["plain_text", "secret_text"]));
});

it("uploads nothing if it cannot tell whether the Worker has secrets", async () => {
  await using home = await tempDir();
  await using account = await standInAccount("unreadable");
  expect(await deploy(home.path, [], account.env)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("wrangler login"),
  });
  expect(existsSync(join(home.path, "deployments"))).toBe(false);
});

it("gives wrangler's own reason first, when that is not a missing login", async () => {
  await using home = await tempDir();
  await writeFile(join(home.path, "npx"), "#!/bin/sh\necho Node is too old >&2; exit 1\n", { mode: 0o755 });
  const { stderr } = await deploy(home.path, [], { PATH: home.path });
  expect(stderr).toMatch(/Node is too old.*If it needs a login/s);
});
