import { disposingOnError, type Gateway, type GatewayOptions, startGateway } from "./gateway.ts";
import type { Sidecar, SidecarOptions } from "./sidecar.ts";

export { Gateway, startGateway, type TestSandbox } from "./gateway.ts";
export { type Call, okJson } from "./http.ts";
export { baton, CLI, cleanEnv, Program, SYSTEM_NODE } from "./program.ts";
export { type Relay, startRelay } from "./relay.ts";
export { PROMPT, Sidecar } from "./sidecar.ts";
export { tempDir } from "./temp-dir.ts";

export type Stack = AsyncDisposable & { gateway: Gateway; sidecar: Sidecar };

/** A real gateway, and one sandbox whose real sidecar has linked. */
export async function startStack(options: GatewayOptions & { sidecar?: SidecarOptions } = {}): Promise<Stack> {
  const gateway = await startGateway(options);
  const sidecar = await disposingOnError(gateway, () => gateway.startSidecar(options.sidecar));
  return { gateway, sidecar, [Symbol.asyncDispose]: () => gateway[Symbol.asyncDispose]() };
}
