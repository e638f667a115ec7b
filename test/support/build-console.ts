import { buildConsole } from "../../scripts/bundles.ts";

export async function setup(): Promise<void> {
  await buildConsole();
}
