import type { Hono } from "hono";
import type { Config } from "../config.ts";
import type { SidecarContext } from "../contracts.ts";
import { Recordings } from "../recording/recordings.ts";
import { Redactor } from "../redact/redactor.ts";
import { secretValues } from "../redact/secrets.ts";
import { drivingRoutes } from "./routes.ts";

export type { Recorder } from "../recording/recorder.ts";
export { send } from "./send.ts";

export type Driving = { routes: Hono; recordings: Recordings; redactor: Redactor };

type Context = Pick<SidecarContext, "launcher" | "stateDir" | "log" | "terminal" | "secrets">;

export async function openDriving(context: Context, settings: Config): Promise<Driving> {
  const { launcher, stateDir, log } = context;
  const redactor = new Redactor(secretValues(() => context.secrets(), launcher.environment, settings.redact));
  const recordings = await Recordings.open({ stateDir, redactor, log }, settings.recording);
  return {
    routes: drivingRoutes({ terminal: (id) => context.terminal(id), redactor, recordings }),
    recordings,
    redactor,
  };
}
