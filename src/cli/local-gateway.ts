import { join } from "node:path";
import { homeFolder } from "../sidecar/home.ts";
import { readState, writeState } from "./state-file.ts";

/** How to reach the gateway that `baton up` last ran from a state folder. */
export type LocalGateway = { url: string; apiKey: string; sandboxId?: string; publicUrl?: string };

export const defaultStateDir = (): string =>
  process.env.BATON_STATE_DIR || join(process.env.XDG_STATE_HOME || join(homeFolder(), ".local", "state"), "baton");

export const saveLocalGateway = (stateDir: string, gateway: LocalGateway): Promise<void> =>
  writeState(join(stateDir, "gateway.json"), gateway);

export const readLocalGateway = (stateDir: string): Promise<LocalGateway | undefined> =>
  readState(join(stateDir, "gateway.json"));
