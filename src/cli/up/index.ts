import { type Command, InvalidArgumentError } from "commander";
import { defaultStateDir } from "../local-gateway.ts";
import { examples } from "../target.ts";

function port(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65_535)
    throw new InvalidArgumentError("A port is a number from 0 to 65535.");
  return Number(text);
}

export function registerUp(program: Command): void {
  program
    .command("up")
    .description("Run a gateway on this machine, with this machine as its first sandbox")
    .option("--port <number>", "the port to listen on, or 0 for any", port, 8787)
    .option("--host <address>", "the address to listen on", "127.0.0.1")
    .option("--state <folder>", "where secrets and sessions are kept", defaultStateDir())
    .option("--workspace <folder>", "where shells start, and what the file routes reach", ".")
    .option("--no-sidecar", "run the gateway alone")
    .option("--record", "record every terminal")
    .option("--json", "print {url, apiKey, sandboxId} on one line when ready")
    .addHelpText(
      "after",
      `\nThe gateway's limits and timeouts are read from BATON_* variables.\n${examples(
        "baton up",
        "BATON_LEASE_SECONDS=600 baton up --port 0 --no-sidecar --json",
      )}`,
    )
    .action(async (flags) => (await import("./up.ts")).up(flags));
}

export function registerDeploy(program: Command): void {
  program
    .command("deploy")
    .description("Deploy the gateway to your Cloudflare account, generating its secrets the first time")
    .option("--name <name>", "the Worker's name", "baton")
    .option("--domain <host>", "a custom domain to serve it on")
    .option("--state <folder>", "where the generated secrets are saved", defaultStateDir())
    .option("--dry-run", "check the upload, without an account and without changing anything")
    .addHelpText(
      "after",
      `\nIt runs wrangler, which needs Node 22.19 or newer and \`npx wrangler login\` or CLOUDFLARE_API_TOKEN.
BATON_* settings in the environment become the Worker's variables.\n${examples(
        "baton deploy --dry-run",
        "baton deploy --name baton-staging --domain baton.example.com",
      )}`,
    )
    .action(async (flags) => (await import("./deploy.ts")).deploy(flags));
}
