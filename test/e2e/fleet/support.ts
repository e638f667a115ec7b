import { expect } from "vitest";
import { Baton, type Sandbox, type Terminal, type TerminalConnection } from "../../../src/client/index.ts";
import type { FeedEvent } from "../../../src/protocol/events.ts";
import { baton, cleanEnv, type Gateway, type Program, type Stack } from "../../support/stack.ts";

export const client = ({ url, apiKey }: Gateway, token?: string): Baton => new Baton({ url, apiKey, token });

export const sandboxOf = ({ gateway, sidecar }: Stack, token?: string): Sandbox =>
  client(gateway, token).sandbox(sidecar.sandboxId);

export const eventsOf = async (sandbox: Sandbox, type?: string): Promise<FeedEvent[]> =>
  (await sandbox.admin.events.page({ type, limit: 1000 })).events;

export type Viewer = Disposable & { connection: TerminalConnection; shows(text: string): Promise<void> };

export async function view(terminal: Terminal, options: Parameters<Terminal["attach"]>[0] = {}): Promise<Viewer> {
  let output = "";
  const onOutput = (bytes: Uint8Array): void => {
    output += Buffer.from(bytes).toString();
  };
  const connection = await terminal.attach({ ...options, onOutput });
  return {
    connection,
    shows: (text) => expect.poll(() => output).toContain(text),
    [Symbol.dispose]: () => void connection.close(),
  };
}

/** Starts the built command against this gateway. */
export const command = (gateway: Gateway, args: string[], env: Record<string, string> = {}): Program =>
  baton(args, {
    env: { ...cleanEnv(gateway.stateDir), BATON_GATEWAY: gateway.url, BATON_API_KEY: gateway.apiKey, ...env },
  });
