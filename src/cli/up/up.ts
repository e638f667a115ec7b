import { once } from "node:events";
import { resolve } from "node:path";
import { lockFolder } from "../../sidecar/folder-lock.ts";
import type { Sidecar } from "../../sidecar/options.ts";
import { type LocalGateway, saveLocalGateway } from "../local-gateway.ts";
import { note, print } from "../output.ts";
import { loadSecrets } from "./secrets.ts";
import { settingsFrom } from "./settings.ts";
import { startWorkerd } from "./workerd.ts";

export type UpFlags = {
  host: string;
  port: number;
  state: string;
  workspace: string;
  sidecar: boolean;
  record?: boolean;
  json?: boolean;
};

/** Runs until a signal, or until the gateway fails. */
export async function up(flags: UpFlags): Promise<void> {
  const vars = settingsFrom(process.env);
  const stateDir = resolve(flags.state);
  const lock = await lockFolder(stateDir);
  if (!lock)
    throw new Error(`Another \`baton up\` is using ${stateDir}. Stop it, or choose another folder with --state.`);
  await using _lock = { [Symbol.asyncDispose]: lock.release };

  const secrets = await loadSecrets(stateDir);
  // The sidecar's code loads while workerd starts.
  const sidecarCode = flags.sidecar ? import("./local-sidecar.ts") : undefined;
  await using gateway = await startWorkerd({ host: flags.host, port: flags.port, stateDir, vars, secrets });

  const access = { url: gateway.url, apiKey: secrets.BATON_ROOT_KEY };
  const folders = { stateDir, workspace: resolve(flags.workspace) };
  const options = { ...access, ...folders, record: flags.record, signal: gateway.ended };
  const sidecar = await (await sidecarCode)?.startLocalSidecar(options);
  await using _sidecar = sidecar && { [Symbol.asyncDispose]: () => sidecar.close() };
  if (sidecar) void reportEnd(sidecar);

  // The handlers stay, because under `npm start` one Ctrl-C arrives twice: from the terminal, and again from npm.
  const stopped = new Promise((stop) => {
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, stop);
  });
  const ready: LocalGateway = { ...access, sandboxId: sidecar?.sandboxId };
  const publicUrl = vars.BATON_PUBLIC_URL && new URL(vars.BATON_PUBLIC_URL).origin;
  await saveLocalGateway(stateDir, { ...ready, publicUrl });
  print(flags, ready, () => welcome(ready, stateDir));

  if (!gateway.ended.aborted) await Promise.race([stopped, once(gateway.ended, "abort")]);
  gateway.ended.throwIfAborted();
}

/** Other sandboxes may depend on the gateway, so it outlives this machine's own. */
async function reportEnd(sidecar: Sidecar): Promise<void> {
  const how = await sidecar.done.catch((error: Error) => error.message);
  if (how !== "closed") note(`This machine is no longer a sandbox (${how}). The gateway is still running.`);
}

function welcome({ url, apiKey, sandboxId }: LocalGateway, stateDir: string): string {
  const fragment = new URLSearchParams({ key: apiKey, ...(sandboxId && { sandbox: sandboxId }) });
  return `Baton is running. Open ${sandboxId ? "a shell on this machine" : "the console"}:

  ${url}/#${fragment}

The link holds the root key, so keep it to yourself. State is in ${stateDir}.
Ctrl-C stops everything.`;
}
