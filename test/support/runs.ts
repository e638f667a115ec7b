import { writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { Baton, type HeadlessRun, type RunEvent, type Runs, type Sandbox } from "../../src/client/index.ts";
import type { GatewayOptions } from "./gateway.ts";
import { type Relay, type Stack, startGateway, startRelay, tempDir } from "./stack.ts";

const AGENT = resolve("test/fixtures/acp-agent.mjs");

export type RunStack = Stack & {
  sandbox: Sandbox;
  runs: Runs;
  /** What the sidecar dials through, if the stack was asked for one. */
  link: Relay;
  /** Ends a `wait` step of the scripted agent. */
  release(file: string): void;
};

/**
 * A stack whose sidecar has the scripted agent three times: as `acp` it resumes conversations, as `pi` it loads them,
 * and as `amp` it can do neither.
 */
export async function startRunStack(options: GatewayOptions & { relayed?: boolean } = {}): Promise<RunStack> {
  await using parts = new AsyncDisposableStack();
  const config = join(parts.use(await tempDir()).path, "sidecar.toml");
  const entries = Object.entries({ acp: ["--resume"], pi: ["--load"], amp: [] }).map(
    ([name, flags]) => `[harness.${name}]\nacp = ${JSON.stringify([process.execPath, AGENT, ...flags])}`,
  );
  writeFileSync(config, ["version = 1", ...entries].join("\n"));
  const gateway = await startGateway(options);
  const link = parts.use(await startRelay(gateway));
  parts.use(gateway);
  const sidecar = await gateway.startSidecar({ args: ["--config", config], via: options.relayed ? link : undefined });
  const sandbox = new Baton({ url: gateway.url, apiKey: gateway.apiKey }).sandbox(sidecar.sandboxId);
  const kept = parts.move();
  return {
    gateway,
    sidecar,
    sandbox,
    link,
    runs: sandbox.runs,
    release: (file) => writeFileSync(join(sidecar.workspace, file), ""),
    [Symbol.asyncDispose]: () => kept.disposeAsync(),
  };
}

/** Waits for a run's first event of this type. */
export async function firstEvent<Type extends RunEvent["type"]>(
  run: HeadlessRun,
  type: Type,
): Promise<Extract<RunEvent, { type: Type }>["data"]> {
  for await (const event of run.events()) if (event.type === type) return event.data as never;
  throw new Error(`The run ended with no ${type} event.`);
}
