import { text } from "node:stream/consumers";
import type { Command } from "commander";
import type { RevocationRequest } from "../../protocol/credentials.ts";
import { readSecret } from "../../protocol/secret-format.ts";
import { UsageError } from "../exit.ts";
import { examples, type GatewayFlags, gatewayCommand } from "../target.ts";
import { connectAdmin, connectFleet, printConfirmation, printRotation } from "./connect.ts";
import { revokeGrant } from "./credentials.ts";

type Flags = GatewayFlags & RevocationRequest & { sandbox?: string };

const TOKEN_ID = /^tok-[0-9a-f]{16}$/;

async function revoke(flags: Flags, request: RevocationRequest): Promise<void> {
  const scope = await (flags.sandbox === undefined ? connectFleet(flags) : connectAdmin(flags));
  const where = flags.sandbox ?? "every sandbox";
  printConfirmation(
    flags,
    await scope.revoke(request),
    `Revoked in ${where}. Its sockets are closed and its claims released.`,
  );
}

/** Whatever was pasted says what it is and where it belongs. It is not sent anywhere. */
async function revokePasted(flags: Flags, pasted: string): Promise<void> {
  const credential = pasted.trim().replace(/^Bearer\s+|^.*[#&]grant=|&.*$/gi, "");
  const name = readSecret(credential);
  if (name?.kind === "grant") return revokeGrant({ ...flags, sandbox: name.sandboxId }, name.id);
  if (name?.kind === "sidecar") {
    const admin = await connectAdmin({ ...flags, sandbox: name.sandboxId });
    return printRotation(flags, await admin.rotateSidecarToken({ cut: true }), true);
  }
  if (name) {
    const fleet = await connectFleet(flags);
    const answer = await (name.kind === "key" ? fleet.revokeKey(name.id) : fleet.revokeJoinToken(name.id));
    return printConfirmation(flags, answer, `Revoked ${name.id}.`);
  }
  const token = (await import("../../protocol/tokens.ts")).readToken(credential)?.token;
  if (token) return revoke({ ...flags, sandbox: token.sandboxId }, { tokenId: token.id });
  throw new UsageError(
    "This is not a token, an API key or a share link. To end the root key, give the gateway a new BATON_ROOT_KEY.",
  );
}

export function registerRevoke(program: Command): void {
  gatewayCommand(program, "revoke [credential]")
    .description("end a leaked token, key or share link, or all of someone's tokens")
    .option("--token-id <id>", "the token with this id")
    .option("--subject <name>", "every token and share link of this subject so far")
    .option("--all", "every token and share link so far")
    // BATON_SANDBOX is not read, since a forgotten variable would quietly leave the other sandboxes open.
    .option("-s, --sandbox <id>", "only in this sandbox; by default in every one")
    .addHelpText(
      "after",
      examples("baton revoke eyJhbGciOi...", "baton revoke - < leaked.txt", "baton revoke --subject ana"),
    )
    .action(async (credential: string | undefined, flags: Flags) => {
      const { tokenId, subject, all } = flags;
      if ([credential, tokenId, subject, all].filter((given) => given !== undefined).length !== 1) {
        throw new UsageError("Give exactly one of a credential, --token-id, --subject and --all.");
      }
      // The gateway keeps no list of tokens, so it would confirm the end of one that never was.
      if (tokenId !== undefined && !TOKEN_ID.test(tokenId)) {
        throw new UsageError(
          "A token's id is tok- and 16 hex digits. Give a token itself with no flag, and a key's id to `baton keys revoke`.",
        );
      }
      if (credential === undefined) await revoke(flags, { tokenId, subject, all });
      else await revokePasted(flags, credential === "-" ? await text(process.stdin) : credential);
    });
}
