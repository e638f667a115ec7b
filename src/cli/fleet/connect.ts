import type { SandboxAdmin } from "../../client/admin.ts";
import type { Fleet } from "../../client/fleet.ts";
import type { RevocationAnswer, RotatedToken } from "../../protocol/credentials.ts";
import { EXIT } from "../exit.ts";
import { note, plain, print } from "../output.ts";
import { connect, connectSandbox, type GatewayFlags, type SandboxFlags } from "../target.ts";

export const connectFleet = async (flags: GatewayFlags): Promise<Fleet> => (await connect(flags)).fleet;

export const connectAdmin = async (flags: SandboxFlags): Promise<SandboxAdmin> => (await connectSandbox(flags)).admin;

/** A script must not take a change that is still on its way for one that has taken hold. */
export function printConfirmation(flags: GatewayFlags, answer: RevocationAnswer, done: string): void {
  const pending = [...(answer.pendingSandboxes ?? []), ...(answer.pendingSessions ?? [])].map(plain).join(", ");
  print(flags, answer, ({ complete }) =>
    complete ? done : `Stored, but not yet confirmed by: ${pending}. The gateway retries until it is.`,
  );
  if (!answer.complete) process.exitCode = EXIT.unknown;
}

export function printRotation(flags: GatewayFlags, rotated: RotatedToken, cut: boolean): void {
  print(flags, rotated, ({ sidecarToken }) => sidecarToken);
  if (cut) note("The old token is refused. Restart the sidecar with this one as BATON_SIDECAR_TOKEN.");
  else if (rotated.complete) note("The sidecar has saved this token, and the old one is refused.");
  else note("The old token works until the sidecar links and saves this one. To end it now, add --cut.");
  if (!cut || rotated.complete) return;
  note("Some sessions have not yet closed their links. The gateway retries until they have.");
  process.exitCode = EXIT.unknown;
}
