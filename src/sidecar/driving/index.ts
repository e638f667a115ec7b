import type { Hono } from "hono";
import * as z from "zod";
import type { SidecarContext } from "../contracts.ts";
import { RecordingSettings, Recordings } from "../recording/recordings.ts";
import { Redactor } from "../redact/redactor.ts";
import { RedactSettings, secretValues } from "../redact/secrets.ts";
import { drivingRoutes } from "./routes.ts";

export type { Recorder } from "../recording/recorder.ts";
export { send } from "./send.ts";

/** Two sections of the sidecar's config file. */
export const DrivingSettings = z.object({
  redact: RedactSettings.prefault({}),
  recording: RecordingSettings.prefault({}),
});
export type DrivingSettings = z.infer<typeof DrivingSettings>;

export type Driving = { routes: Hono; recordings: Recordings; redactor: Redactor };

type Context = Pick<SidecarContext, "launcher" | "stateDir" | "log" | "terminal" | "secrets">;

export async function openDriving(context: Context, settings: DrivingSettings): Promise<Driving> {
  const { launcher, stateDir, log } = context;
  const redactor = new Redactor(secretValues(() => context.secrets(), launcher.environment, settings.redact));
  const recordings = await Recordings.open({ stateDir, redactor, log }, settings.recording);
  return {
    routes: drivingRoutes({ terminal: (id) => context.terminal(id), redactor, recordings }),
    recordings,
    redactor,
  };
}
