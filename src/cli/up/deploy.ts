import { type SpawnSyncReturns, type StdioOptions, spawnSync } from "node:child_process";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import manifest from "../../../package.json" with { type: "json" };
import { UsageError } from "../exit.ts";
import { gatewayConfig } from "./gateway-bundle.ts";
import { loadSecrets, newSecrets, secretsPath } from "./secrets.ts";
import { settingsFrom } from "./settings.ts";

export type DeployFlags = { name: string; domain?: string; state: string; dryRun?: boolean };

const WORKER_NAME = /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/;

export async function deploy({ name, domain, state, dryRun }: DeployFlags): Promise<void> {
  if (!WORKER_NAME.test(name))
    throw new UsageError("--name takes up to 63 lower-case letters, digits and inner dashes.");
  const config = { ...(await gatewayConfig(settingsFrom(process.env))), name };
  const scratch = await mkdtemp(join(tmpdir(), "baton-deploy-"));
  await using _scratch = { [Symbol.asyncDispose]: () => rm(scratch, { recursive: true }) };
  const configPath = join(scratch, "wrangler.json");
  await writeFile(configPath, JSON.stringify(config));

  // Without --keep-vars, a deploy from another shell would drop settings such as the kill switch.
  const args = ["deploy", "--config", configPath, "--keep-vars"];
  if (domain) args.push(`--domain=${domain}`);
  if (dryRun) args.push("--dry-run");

  // Replacing a live gateway's secrets would lock out every caller, so they are uploaded only to one that has none.
  const needsSecrets = dryRun || !hasSecrets(configPath, name);
  const secretsDir = resolve(state, "deployments", name);
  if (needsSecrets) {
    const upload = join(scratch, "secrets.json");
    await writeFile(upload, JSON.stringify(dryRun ? newSecrets() : await loadSecrets(secretsDir)), { mode: 0o600 });
    args.push("--secrets-file", upload);
  }
  if (wrangler(args, "inherit").status !== 0) throw new Error("The deploy failed. Wrangler's message is above.");

  if (dryRun) console.log("\nThe dry run passed. Nothing was uploaded or saved.");
  else if (!needsSecrets) console.log("\nDeployed. The gateway kept the secrets that it had.");
  else
    console.log(
      `\nDeployed. Its API key is BATON_ROOT_KEY in ${secretsPath(secretsDir)}.\nBack that file up: Cloudflare cannot show a secret again.`,
    );
}

function hasSecrets(configPath: string, name: string): boolean {
  const { status, stdout, stderr } = wrangler(["secret", "list", "--config", configPath, "--format", "json"], "pipe");
  if (status === 0) return /"BATON_(ROOT|SIGNING)_KEY"/.test(stdout);
  // Wrangler has one exit code for every failure. If it rewords this, the deploy stops and nothing is overwritten.
  if (stderr.includes(`Worker "${name}" not found`)) return false;
  throw new Error(
    `Nothing was deployed, because wrangler failed:\n\n${stderr.trim()}\n\nIf it needs a login, run \`npx wrangler login\` or set CLOUDFLARE_API_TOKEN.`,
  );
}

/** Run from Baton's own folder, npx takes a checkout's wrangler, and otherwise fetches it. */
function wrangler(args: string[], stdio: StdioOptions): SpawnSyncReturns<string> {
  const result = spawnSync(
    "npx",
    ["--yes", "--loglevel=error", `wrangler@${manifest.devDependencies.wrangler}`, ...args],
    {
      cwd: fileURLToPath(new URL("..", import.meta.url)),
      env: { WRANGLER_SEND_METRICS: "false", WRANGLER_HIDE_BANNER: "true", ...process.env },
      encoding: "utf8",
      stdio,
    },
  );
  if (result.error) throw new Error(`Cannot run npx, which comes with npm: ${result.error.message}`);
  return result;
}
