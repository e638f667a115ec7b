import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";

type WranglerConfig = { main: string; vars?: Record<string, string>; [field: string]: unknown };

// Every chunk of the built CLI lies directly in dist/, beside this folder.
const BUNDLE = new URL("gateway/", import.meta.url);

/** The build's copy of wrangler.toml, pointed at the built Worker and given these variables. */
export async function gatewayConfig(vars: Record<string, string>): Promise<WranglerConfig> {
  if (!existsSync(BUNDLE)) throw new Error("The baton-sidecar package has no gateway. Install the full package.");
  const config: WranglerConfig = JSON.parse(await readFile(new URL("wrangler.json", BUNDLE), "utf8"));
  return { ...config, main: fileURLToPath(new URL(config.main, BUNDLE)), vars: { ...config.vars, ...vars } };
}
