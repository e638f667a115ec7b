import { type Command, Option } from "commander";
import type { KeyInfo } from "../../protocol/credentials.ts";
import type { TokenRequest } from "../../protocol/sandboxes.ts";
import { UsageError } from "../exit.ts";
import { fields, note, print, table } from "../output.ts";
import {
  connect,
  connectSandbox,
  examples,
  type GatewayFlags,
  gatewayCommand,
  publicUrl,
  type SandboxFlags,
  sandboxCommand,
  wholeNumber,
} from "../target.ts";
import { connectAdmin, connectFleet, printConfirmation } from "./connect.ts";

const keyTable = (keys: KeyInfo[]): string =>
  table(keys, {
    ID: ({ id }) => id,
    NAME: ({ name }) => name,
    CREATED: ({ createdAt }) => createdAt,
    EXPIRES: ({ expiresAt }) => expiresAt,
    REVOKED: ({ revokedAt }) => revokedAt,
  });

export async function revokeGrant(flags: SandboxFlags, id: string): Promise<void> {
  const { revokeShare } = await import("../../client/share.ts");
  await revokeShare(await connectSandbox(flags), id);
  printConfirmation(flags, { complete: true }, "Revoked the share link.");
}

type TokenFlags = SandboxFlags & Pick<TokenRequest, "scope" | "access" | "subject" | "guard"> & { minutes?: number };

function registerToken(program: Command): void {
  const scopes = ["session-runtime", "read-only", "session", "project"];
  sandboxCommand(program, "token [session]")
    .description("mint a short-lived token for one session, or for reading a sandbox")
    .addOption(new Option("--scope <scope>", "what it opens").choices(scopes).default("session-runtime"))
    .addOption(new Option("--access <access>", "narrow a session's token").choices(["terminal", "read-only"]))
    .option("--subject <name>", "who it is for, in the log and for revocation")
    .option("--guard", "put what it types to the guard")
    .option("--minutes <count>", "its life, from 1 to 15 (default: 5)", wholeNumber)
    .addHelpText(
      "after",
      examples("baton token build --access terminal --subject ana", "baton token --scope read-only"),
    )
    .action(async (sessionId: string | undefined, flags: TokenFlags) => {
      const { scope, access, subject, guard, minutes: ttlMinutes } = flags;
      if (sessionId === undefined && scope.startsWith("session")) {
        throw new UsageError("Name the session that the token opens, or choose --scope read-only or project.");
      }
      const request = { scope, access, subject, guard, ttlMinutes, sessionId, runtimeSessionId: sessionId };
      print(flags, await (await connectSandbox(flags)).mintToken(request), ({ token }) => token);
    });
}

function registerKeys(program: Command): void {
  const group = program.command("keys").description("create, list and revoke API keys");
  gatewayCommand(group, "ls")
    .description("list the API keys")
    .action(async (flags: GatewayFlags) => print(flags, await (await connectFleet(flags)).listKeys(), keyTable));
  gatewayCommand(group, "create <name>")
    .description("create an API key, which is shown only this once")
    .option("--account <id>", "with the root key: for this account")
    .action(async (name: string, flags: GatewayFlags & { account?: string }) => {
      const created = await (await connectFleet(flags)).createKey(name, { accountId: flags.account });
      print(flags, created, ({ apiKey }) => apiKey);
    });
  gatewayCommand(group, "revoke <id>")
    .description("revoke a key, with the tokens, share links and join tokens that it made")
    .action(async (id: string, flags: GatewayFlags) => {
      printConfirmation(flags, await (await connectFleet(flags)).revokeKey(id), "Revoked the key.");
    });
}

function registerJoinTokens(program: Command): void {
  const group = program.command("join-tokens").description("let machines enrol themselves from an image");
  gatewayCommand(group, "ls")
    .description("list the join tokens")
    .action(async (flags: GatewayFlags) => print(flags, await (await connectFleet(flags)).listJoinTokens(), keyTable));
  gatewayCommand(group, "create <name>")
    .description("create a join token, which is shown only this once")
    .option("--minutes <count>", "its life; by default it lasts until it is revoked", wholeNumber)
    .action(async (name: string, flags: GatewayFlags & { minutes?: number }) => {
      const baton = await connect(flags);
      const created = await baton.fleet.createJoinToken({ name, ttlMinutes: flags.minutes });
      const url = await publicUrl(baton, flags);
      print(flags, created, ({ joinToken }) => joinToken);
      if (!flags.json) note(`On each machine, set it as BATON_JOIN_TOKEN and run: baton sidecar --gateway ${url}`);
    });
  gatewayCommand(group, "revoke <id>")
    .description("revoke a join token; the sandboxes that it enrolled stay")
    .action(async (id: string, flags: GatewayFlags) => {
      printConfirmation(flags, await (await connectFleet(flags)).revokeJoinToken(id), "Revoked the join token.");
    });
}

function registerGrants(program: Command): void {
  const group = program.command("grants").description("list and revoke share links");
  sandboxCommand(group, "ls")
    .description("list the share links that are in force")
    .action(async (flags: SandboxFlags) => {
      print(flags, await (await connectAdmin(flags)).listGrants(), (grants) =>
        table(grants, {
          ID: ({ id }) => id,
          SESSION: ({ sessionId }) => sessionId,
          ACCESS: ({ access }) => access,
          SUBJECT: ({ subject }) => subject,
          EXPIRES: ({ expiresAt }) => expiresAt,
        }),
      );
    });
  sandboxCommand(group, "revoke <id>")
    .description("revoke a share link, and cut off those who opened it")
    .action((id: string, flags: SandboxFlags) => revokeGrant(flags, id));
}

function registerAccounts(program: Command): void {
  const group = program.command("accounts").description("create and list accounts, with the root key");
  gatewayCommand(group, "ls")
    .description("list the accounts")
    .action(async (flags: GatewayFlags) => {
      print(flags, await (await connectFleet(flags)).listAccounts(), (accounts) =>
        table(accounts, { ID: ({ id }) => id, NAME: ({ name }) => name, CREATED: ({ createdAt }) => createdAt }),
      );
    });
  gatewayCommand(group, "create <name>")
    .description("create an account and its first API key")
    .action(async (name: string, flags: GatewayFlags) => {
      print(flags, await (await connectFleet(flags)).createAccount(name), ({ id, apiKey }) => fields({ id, apiKey }));
    });
}

export function registerCredentials(program: Command): void {
  for (const register of [registerToken, registerKeys, registerJoinTokens, registerGrants, registerAccounts]) {
    register(program);
  }
}
