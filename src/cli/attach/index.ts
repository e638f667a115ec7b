import { type Command, InvalidArgumentError, Option } from "commander";
import { connectSandbox, examples, type SandboxFlags, sandboxCommand } from "../target.ts";

type AttachFlags = SandboxFlags & { detachKey: string; observe?: boolean; take?: boolean };
type ShellFlags = SandboxFlags & { detachKey: string; id?: string; cwd?: string };

export const detachKeyOption = (): Option =>
  new Option("--detach-key <character>", "the key that, with Ctrl, begins a command")
    .env("BATON_DETACH_KEY")
    .default("]")
    .argParser((text) => {
      // Ctrl with [, H, I, J or M is Esc, Backspace, Tab or Enter.
      if (!/^[a-gkln-z\\\]^_]$/i.test(text))
        throw new InvalidArgumentError("Give one of \\ ] ^ _ or a letter but HIJM.");
      return text;
    });

const KEYS = `
Keys, each after Ctrl-]:
  d detach    t take control    r hand it back    l redraw    Ctrl-] type it

The exit code is the process's own, or 0 after a detach.`;

async function attachTo(target: string, flags: AttachFlags): Promise<number> {
  const [{ attach }, { openShare }, { savedControl }] = await Promise.all([
    import("./attach.ts"),
    import("../../client/index.ts"),
    import("../claims.ts"),
  ]);
  const share = /^https?:\/\//.test(target) ? await openShare(target) : undefined;
  const terminal = share?.terminal ?? (await connectSandbox(flags)).terminal(target);
  const info = await terminal.info();
  const plan = { detachKey: flags.detachKey, incarnationId: info.incarnationId };
  if (flags.observe || share?.access === "watch") return attach(terminal, { ...plan, observe: true });
  if (info.kind === "plain") return attach(terminal, plan);
  if (flags.take) return attach(terminal, { ...plan, take: true });
  const control = await savedControl(flags.state, terminal.sandbox, info);
  return attach(terminal, { ...plan, control, observe: !control, takeIfFree: true });
}

export function registerAttach(program: Command): void {
  sandboxCommand(program, "shell [command...]")
    .description("Open a shell, or run a command, in a terminal that outlasts your connection")
    .option("--id <session>", "the session's id; a terminal that already has it is rejoined")
    .option("--cwd <folder>", "where it starts")
    .addOption(detachKeyOption())
    .passThroughOptions()
    .addHelpText("after", `${KEYS}\n${examples("baton shell", "baton shell --id build -- make -j8")}`)
    .action(async (words: string[], flags: ShellFlags) => {
      const terminal = (await connectSandbox(flags)).terminal(flags.id);
      const { shellLine } = await import("../../protocol/processes.ts");
      const command = words.length > 0 ? `exec ${shellLine(words)}` : undefined;
      const { attach } = await import("./attach.ts");
      process.exitCode = await attach(terminal, { detachKey: flags.detachKey, cwd: flags.cwd, command });
    });

  sandboxCommand(program, "attach <session>")
    .description("Join a session's terminal, by its id or a share link")
    .addOption(new Option("--observe", "only watch").conflicts("take"))
    .option("--take", "take control even if someone else has it")
    .addOption(detachKeyOption())
    .addHelpText("after", `${KEYS}\n${examples("baton attach fix-tests", "baton attach --take fix-tests")}`)
    .action(async (target: string, flags: AttachFlags) => {
      process.exitCode = await attachTo(target, flags);
    });
}
