import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import type { ReadableStream } from "node:stream/web";
import type { Command } from "commander";
import type { Key, OutputPage, SendAnswer, SendOptions } from "../client/index.ts";
import { EXIT, UsageError } from "./exit.ts";
import { textArgument } from "./input.ts";
import { type WriteFlags, writeCommand } from "./interactive.ts";
import { note, plain, print } from "./output.ts";
import { connectSandbox, examples, type SandboxFlags, sandboxCommand, wholeNumber } from "./target.ts";

type SendFlags = WriteFlags &
  Pick<SendOptions, "until" | "quietMs" | "deadlineMs" | "approval"> & { press?: Key; submit: boolean };
type OutputFlags = SandboxFlags & { cursor?: number; follow?: boolean; raw?: boolean };

const FOLLOW_WAIT_MS = 25_000;
const PAGE_BYTES = 1024 * 1024;

function showPage(flags: { json?: boolean }, page: OutputPage): Promise<unknown> {
  if (page.gap && !flags.json) note(`[${page.gap.to - page.gap.from} bytes of output are no longer kept]`);
  return new Promise((written) =>
    process.stdout.write(flags.json ? `${JSON.stringify(page)}\n` : page.output, written),
  );
}

async function send(sessionId: string, argument: string | undefined, flags: SendFlags): Promise<SendAnswer> {
  const { press: key, submit, until, quietMs, deadlineMs, approval, operationId } = flags;
  if ((argument === undefined) === (key === undefined)) throw new UsageError("Give either text or --press.");
  const input = argument === undefined ? { key } : { text: await textArgument(argument), submit };
  const options = { ...input, until, quietMs, deadlineMs, approval, operationId, maxBytes: PAGE_BYTES };
  const sandbox = await connectSandbox(flags);
  const terminal = sandbox.terminal(sessionId);
  if ((await terminal.info()).kind === "plain") return terminal.send(options);
  return (await import("./claims.ts")).underClaim(sandbox, sessionId, flags, (session) => session.send(options));
}

export function registerDriving(program: Command): void {
  writeCommand(program, "send <session> [text]")
    .description("Type into a terminal, once, and print the output that follows")
    .option("--press <key>", "interrupt, suspend, eof, escape, tab, backspace, enter, up, down, left or right")
    .option("--no-submit", "do not press Enter after the text")
    .option("--until <pattern>", "wait for output that matches this regular expression; exit 1 if none does")
    .option("--quiet-ms <ms>", "wait until the output has been quiet this long", wholeNumber)
    .option("--deadline-ms <ms>", "wait no longer than this", wholeNumber)
    .option("--approval <token>", "an approval, for a guarded token")
    .addHelpText("after", examples("baton send repl '6 * 7' --until '^>>> '", "baton send build --press interrupt"))
    .action(async (sessionId: string, argument: string | undefined, flags: SendFlags) => {
      const answer = await send(sessionId, argument, flags);
      await showPage(flags, answer);
      if (answer.more && !flags.json) note(`\n[more: baton output ${plain(sessionId)} --cursor ${answer.cursor}]`);
      if (!flags.until || answer.reason === "matched") return;
      note(`\nThe text was typed, but no output matched (${answer.reason}).`);
      process.exitCode = EXIT.failed;
    });

  sandboxCommand(program, "output <session>")
    .description("Print what a terminal has printed")
    .option("--cursor <offset>", "start here, and not at the beginning", wholeNumber)
    .option("-f, --follow", "go on until the process ends")
    .option("--raw", "keep the escape sequences")
    .addHelpText("after", examples("baton output build | tail", "baton output -f build"))
    .action(async (sessionId: string, flags: OutputFlags) => {
      const terminal = (await connectSandbox(flags)).terminal(sessionId);
      const format = flags.raw ? "raw" : "plain";
      const waitMs = flags.follow ? FOLLOW_WAIT_MS : 0;
      let page: Partial<OutputPage> = { cursor: flags.cursor ?? 0 };
      do {
        const { cursor, incarnationId } = page;
        const next = await terminal.output({ cursor, incarnationId, format, waitMs, maxBytes: PAGE_BYTES });
        await showPage(flags, next);
        page = next;
      } while (page.more || (flags.follow && page.isRunning));
    });

  sandboxCommand(program, "screen <session>")
    .description("Print the text on a terminal's screen")
    .action(async (sessionId: string, flags: SandboxFlags) => {
      const screen = await (await connectSandbox(flags)).terminal(sessionId).screen();
      print(flags, screen, ({ lines }) => lines.map(plain).join("\n").trimEnd());
    });

  sandboxCommand(program, "recording <session>")
    .description("Print a terminal's recording, as an asciicast")
    .addHelpText("after", examples("baton recording fix > fix.cast && asciinema play fix.cast"))
    .action(async (sessionId: string, flags: SandboxFlags) => {
      const { body } = await (await connectSandbox(flags)).terminal(sessionId).recording();
      await pipeline(Readable.fromWeb(body as ReadableStream), process.stdout, { end: false });
    });
}
