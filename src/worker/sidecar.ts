import { sandboxStub } from "../durable/env.ts";
import type { SandboxEnvelope } from "../durable/sandbox/envelope.ts";
import { UPGRADE_HEADER, upgradeHeaders } from "../protocol/objects.ts";
import { ruleOf } from "./rights.ts";
import type { RouteContext } from "./route.ts";

/**
 * Sends a request that the Worker built down a sandbox's tunnel. The Sandbox checks revocations and the kill switch
 * and, unless `wait` is off, waits for a sidecar that is redialling. Its refusals come back as error responses.
 */
export function fetchSidecar(
  { env, address, caller, right }: Pick<RouteContext, "env" | "address" | "caller" | "right">,
  request: Request,
  { wait = true }: { wait?: boolean } = {},
): Promise<Response> {
  const envelope: SandboxEnvelope = { kind: "proxy", caller, pausable: ruleOf(right).pausable ?? false, wait };
  request.headers.set(UPGRADE_HEADER, upgradeHeaders(envelope)[UPGRADE_HEADER] as string);
  return sandboxStub(env, address).fetch(request);
}
