import { expect } from "vitest";
import type { TerminalConnection } from "../../../src/client/connection/connection.ts";
import type { AttachOptions } from "../../../src/client/connection/options.ts";
import { Baton } from "../../../src/client/index.ts";
import type { Sandbox } from "../../../src/client/sandbox.ts";
import type { Metrics } from "../../../src/protocol/capabilities.ts";
import { type ProcessRow, processTable } from "../../support/processes.ts";
import { type Gateway, okJson, type Sidecar } from "../../support/stack.ts";

export const sandboxOf = ({ gateway, sidecar }: { gateway: Gateway; sidecar: Sidecar }): Sandbox =>
  new Baton({ url: gateway.url, apiKey: gateway.apiKey }).sandbox(sidecar.sandboxId);

export type Watched = Disposable & {
  connection: TerminalConnection;
  text(): string;
  shows(expected: string | RegExp): Promise<void>;
};

/** Attaches to a terminal, and keeps all of its output. */
export async function watch(
  terminal: { attach(options: AttachOptions): Promise<TerminalConnection> },
  options: AttachOptions = {},
): Promise<Watched> {
  const chunks: Uint8Array[] = [];
  const connection = await terminal.attach({ ...options, onOutput: (bytes) => chunks.push(bytes.slice()) });
  const text = (): string => Buffer.concat(chunks).toString();
  return {
    connection,
    text,
    shows: (expected) => expect.poll(text).toMatch(expected),
    [Symbol.dispose]: () => connection.close(),
  };
}

/** All that a command prints on a terminal of its own. */
export async function printedBy(sandbox: Sandbox, command: string, options: AttachOptions = {}): Promise<string> {
  using watched = await watch(sandbox.terminal(), { ...options, command });
  await watched.connection.ended();
  return watched.text();
}

export const metricsOf = async (sidecar: Sidecar): Promise<Metrics["process"]> =>
  (await okJson<Metrics>(sidecar.fetch("/metrics/json"))).process;

/** A `sleep` that no other process on the machine runs, and a way to find its copies. */
export function uniqueSleep(): { command: string; running(): ProcessRow[] } {
  const command = `sleep 600.${Math.floor(Math.random() * 1e9)}`;
  return { command, running: () => processTable().filter((row) => row.command === command) };
}
