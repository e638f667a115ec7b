import { type Command, InvalidArgumentError, Option } from "commander";
import type { Baton, Sandbox } from "../client/index.ts";
import { UsageError } from "./exit.ts";
import { defaultStateDir, type LocalGateway, readLocalGateway } from "./local-gateway.ts";
import { quickFetch } from "./quick-fetch.ts";
import { sandboxIdOf } from "./sandbox-name.ts";

export type GatewayFlags = { gateway?: string; key?: string; token?: string; state: string; json?: boolean };
export type SandboxFlags = GatewayFlags & { sandbox?: string };

/** Enough to ride out a restart, and short enough that a wrong address is soon reported. */
const RETRY_FOR_MS = 3000;

const connection = (flags: string, description: string, variable: string): Option =>
  new Option(flags, description).env(variable).helpGroup("Connection:");

/** A subcommand that calls a gateway. Its action gets `GatewayFlags`, for `connect`. */
export const gatewayCommand = (parent: Command, nameAndArguments: string): Command =>
  parent
    .command(nameAndArguments)
    .option("--json", "print JSON, for scripts")
    .addOption(connection("--gateway <url>", "the gateway; by default the one of `baton up`", "BATON_GATEWAY"))
    .addOption(connection("--key <key>", "an API key; the variable keeps it out of `ps`", "BATON_API_KEY"))
    .addOption(connection("--token <token>", "a scoped token, in place of a key", "BATON_TOKEN"))
    .addOption(
      connection("--state <folder>", "the state folder of `baton up`", "BATON_STATE_DIR").default(
        defaultStateDir(),
        "~/.local/state/baton",
      ),
    );

/** A subcommand that acts on one sandbox. Its action gets `SandboxFlags`, for `connectSandbox`. */
export const sandboxCommand = (parent: Command, nameAndArguments: string): Command =>
  gatewayCommand(parent, nameAndArguments).addOption(
    connection("-s, --sandbox <id>", "the sandbox's id or name, unless there is only one", "BATON_SANDBOX"),
  );

/** Help text that lists example command lines. */
export const examples = (...lines: string[]): string => `\nExamples:\n${lines.map((line) => `  ${line}`).join("\n")}`;

/** Parses an option's value. */
export function wholeNumber(text: string): number {
  if (!/^\d{1,15}$/.test(text)) throw new InvalidArgumentError("It must be a whole number.");
  return Number(text);
}

/** The local gateway, unless the flags name another: its root key must never be sent elsewhere. */
async function localGateway({ gateway, state }: GatewayFlags): Promise<LocalGateway | undefined> {
  const local = await readLocalGateway(state);
  return !gateway || gateway.replace(/\/+$/, "") === local?.url ? local : undefined;
}

export async function connect(flags: GatewayFlags): Promise<Baton> {
  const [local, { Baton }] = await Promise.all([localGateway(flags), import("../client/index.ts")]);
  const url = flags.gateway || local?.url;
  if (!url) throw new UsageError("No gateway is known. Run `baton up`, or name one with --gateway or BATON_GATEWAY.");
  const token = flags.token || undefined;
  const apiKey = flags.key || local?.apiKey;
  if (!token && !apiKey) throw new UsageError("This gateway needs a credential. Set BATON_API_KEY or BATON_TOKEN.");
  return new Baton({ url, token, apiKey, retryForMs: RETRY_FOR_MS, fetch: quickFetch });
}

/** The gateway's address for other machines, which behind a proxy is not the one that this command uses. */
export const publicUrl = async ({ url }: { url: string }, flags: GatewayFlags): Promise<string> =>
  (await localGateway(flags))?.publicUrl ?? url;

export async function connectSandbox(flags: SandboxFlags): Promise<Sandbox> {
  const baton = await connect(flags);
  return baton.sandbox(await (flags.sandbox ? sandboxIdOf(baton, flags.sandbox) : impliedSandboxId(baton, flags)));
}

async function impliedSandboxId(baton: Baton, flags: GatewayFlags): Promise<string> {
  if (flags.token) {
    const sandboxId = (await import("../protocol/tokens.ts")).readToken(flags.token)?.token.sandboxId;
    if (sandboxId) return sandboxId;
  }
  const local = flags.key ? undefined : await localGateway(flags);
  if (local?.sandboxId) return local.sandboxId;
  const { sandboxes, total } = await baton.listSandboxes({ limit: 1 });
  if (total === 1 && sandboxes[0]) return sandboxes[0].id;
  throw new UsageError(`This account has ${total} sandboxes. Name one with --sandbox or BATON_SANDBOX.`);
}
