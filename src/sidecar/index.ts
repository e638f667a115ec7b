import { existsSync, mkdirSync, realpathSync } from "node:fs";
import { BatonError } from "../protocol/errors.ts";
import type { Folders } from "./children/confinement.ts";
import { eraseCredentials, isUsable } from "./children/environment.ts";
import { ChildLauncher } from "./children/launcher.ts";
import { type Config, readConfig } from "./config.ts";
import type { Log, SidecarContext } from "./contracts.ts";
import { Credential } from "./credential.ts";
import { openDriving } from "./driving/index.ts";
import { lockFolder } from "./folder-lock.ts";
import { Harnesses } from "./harness/index.ts";
import { jsonLog } from "./log.ts";
import type { Sidecar, SidecarEnd, SidecarOptions } from "./options.ts";
import { Secrets } from "./secrets.ts";
import { Registry } from "./session/sessions.ts";
import { type Parts, RunningSidecar, SIDECAR_VERSION } from "./sidecar.ts";
import { State } from "./state.ts";

export type { Confine, Sidecar, SidecarEnd, SidecarOptions } from "./options.ts";

/** Makes this machine a sandbox, and resolves once it is linked. It takes Baton's credentials out of `process.env`. */
export async function startSidecar(given: SidecarOptions): Promise<Sidecar> {
  const options = { ...given, gateway: gatewayBase(given.gateway), log: given.log ?? jsonLog };
  const { log } = options;
  if (!eraseCredentials()) log("warn", "environment.readable", { advice: "Pass the token with --token-file." });
  const folders = resolveFolders(options);
  const lock = await lockFolder(folders.stateDir);
  if (!lock) {
    throw new BatonError("CONFLICT", `Another sidecar is using ${folders.stateDir}. Give this one its own --state.`);
  }
  try {
    const state = await State.load(folders.stateDir);
    const credential = new Credential(options, state);
    const config = await readConfig(folders.stateDir, options.configPath);
    const boot = async (): Promise<Sidecar> => {
      const parts = await assemble(options, folders, config);
      await credential.obtain();
      return link({ ...parts, options, state, credential }, lock.release);
    };
    return await boot().catch(async (error: unknown) => {
      // The gateway removes a joined sandbox that stayed away too long. The machine then enrols as a new one.
      if (!isGone(error) || !credential.canEnrol) throw error;
      await credential.forget();
      return boot();
    });
  } catch (error) {
    await lock.release();
    throw error;
  }
}

async function assemble(
  { confine, log }: SidecarOptions & { log: Log },
  folders: Folders,
  config: Config,
): Promise<Omit<Parts, "options" | "state" | "credential">> {
  const launcher = await ChildLauncher.open(folders, confine, log);
  if (launcher.terminalFault) log("error", "terminals.unavailable", { reason: launcher.terminalFault });
  if (!launcher.givesTty) log("warn", "confinement.no-tty", { effect: "Terminals cannot be resized." });
  const registry = new Registry();
  const secrets = new Secrets();
  const context: SidecarContext = {
    ...folders,
    launcher,
    log,
    terminal: (sessionId) => registry.terminal(sessionId),
    activity: () => registry.activity(),
    secrets: () => secrets.values,
  };
  const harnesses = await Harnesses.load({ ...folders, version: SIDECAR_VERSION, launcher, entries: config.harness });
  const driving = await openDriving(context, config);
  return { context, launcher, registry, secrets, harnesses, driving, log };
}

/** Rejects, with nothing left running, if the sidecar ends before it has linked. */
function link(parts: Parts, unlock: () => Promise<void>): Promise<Sidecar> {
  const { signal } = parts.options;
  signal?.throwIfAborted();
  return new Promise((resolve, reject) => {
    let linked = false;
    let end: (end: SidecarEnd | Error) => void;
    const done = new Promise<SidecarEnd | Error>((settle) => {
      end = settle;
    }).then(async (outcome) => {
      await running.shutDown(outcome === "deleted" || isGone(outcome));
      if (linked) await unlock();
      parts.log("info", "ended", { reason: outcome instanceof Error ? outcome.message : outcome });
      if (outcome instanceof Error) throw outcome;
      return outcome;
    });
    done.catch(reject);
    const abort = (): void => end(signal?.reason);
    signal?.addEventListener("abort", abort, { once: true });
    const close = async (): Promise<void> => {
      end("closed");
      await Promise.allSettled([done]);
    };
    const running = new RunningSidecar(parts, {
      linked: (sandboxId) => {
        linked = true;
        signal?.removeEventListener("abort", abort);
        resolve({ sandboxId, drain: () => running.drain(), close, done });
      },
      ended: (outcome) => end(outcome),
    });
  });
}

const isGone = (error: unknown): boolean => error instanceof BatonError && error.status === 404;

function gatewayBase(gateway: string): string {
  const url = URL.canParse(gateway) ? new URL(gateway) : undefined;
  if (!url || !/^https?:$/.test(url.protocol)) {
    throw new BatonError("VALIDATION_ERROR", "gateway: must be a URL that starts with https:// or http://.");
  }
  return url.origin + url.pathname.replace(/\/+$/, "");
}

function resolveFolders({ workspace, stateDir, hiddenDirs = [] }: SidecarOptions): Folders {
  if (!isUsable(workspace, "isDirectory")) {
    throw new BatonError("VALIDATION_ERROR", `workspace: ${workspace} is not a folder that can be entered.`);
  }
  mkdirSync(stateDir, { recursive: true, mode: 0o700 });
  const real = (dir: string): string => realpathSync(dir);
  const hidden = [stateDir, ...hiddenDirs.filter(existsSync)].map(real);
  if (hidden.includes(real(workspace))) {
    throw new BatonError("VALIDATION_ERROR", "The workspace cannot be a state folder. Choose another with --state.");
  }
  return { workspace: real(workspace), stateDir: real(stateDir), hiddenDirs: [...new Set(hidden)] };
}
