import { renderUnicodeCompact } from "uqr";
import type { Terminal } from "../../client/index.ts";
import { isLoopback } from "../../client/loopback.ts";
import { note, print } from "../output.ts";
import { publicUrl } from "../target.ts";
import type { ShareFlags } from "./index.ts";

/** White on black whatever the terminal's own colours, since a camera needs the contrast the right way round. */
const qrCode = (text: string): string =>
  renderUnicodeCompact(text, { border: 2 }).replace(/^.*$/gm, "\x1b[97;40m$&\x1b[m");

/** Makes a share link, prints it, and says what it allows. */
export async function printLink(terminal: Terminal, machine: string, flags: ShareFlags): Promise<void> {
  const access = flags.watch ? "watch" : "control";
  const share = await terminal.share({ access, ttlMinutes: flags.minutes, subject: flags.name });
  share.url = `${await publicUrl(terminal.sandbox.gateway, flags)}/${new URL(share.url).hash}`;
  print(flags, share, ({ url }) => (process.stdout.isTTY ? `${qrCode(url)}\n\n${url}\n` : url));
  if (flags.json) return;
  note(
    flags.watch
      ? "Anyone with this link can read all that this terminal shows. They cannot type."
      : `Anyone with this link can type here, and so can run any command on ${machine} as this terminal's user.`,
  );
  note(`It works until ${new Date(share.expiresAt).toLocaleString()}, unless it is revoked first.`);
  if (isLoopback(share.url)) {
    note("This link opens on this machine only. For others, use --gateway, or give `baton up` a BATON_PUBLIC_URL.");
  }
}
