import { createInterface } from "node:readline/promises";
import type { Command } from "commander";
import type { Approval } from "../protocol/approvals.ts";
import { UsageError } from "./exit.ts";
import { fields, note, plain, print } from "./output.ts";
import { connectSandbox, type SandboxFlags, sandboxCommand } from "./target.ts";

export function registerApprovals(program: Command): void {
  sandboxCommand(program, "approvals")
    .description("list the guarded inputs that wait for a person")
    .option("--session <id>", "of one session only")
    .action(async (flags: SandboxFlags & { session?: string }) => {
      const approvals = await (await connectSandbox(flags)).approvals.list({ sessionId: flags.session });
      print(flags, approvals, (all) => all.map(describe).join("\n\n") || "Nothing is waiting.");
    });

  sandboxCommand(program, "approve <id>")
    .description("show a guarded input, and let it through once within 60 s")
    .option("-y, --yes", "do not ask first")
    .action(async (id: string, flags: SandboxFlags & { yes?: boolean }) => {
      const { approvals } = await connectSandbox(flags);
      if (!flags.yes) {
        if (!process.stdin.isTTY) throw new UsageError("With no terminal to ask on, add --yes.");
        // The id may have come from the model, with its own account of what the input is.
        const waiting = (await approvals.list()).find((approval) => approval.id === id);
        if (!waiting) throw (await import("../protocol/approvals.ts")).noSuchApproval();
        note(describe(waiting));
        const asker = createInterface({ input: process.stdin, output: process.stderr });
        const answer = await asker.question("Approve? [y/N] ").finally(() => asker.close());
        if (!/^y(es)?$/i.test(answer.trim())) throw new Error("Not approved.");
      }
      print(flags, await approvals.approve(id), ({ expiresAt }) => `Approved for one use, until ${expiresAt}.`);
    });

  sandboxCommand(program, "deny <id>")
    .description("refuse a guarded input")
    .action(async (id: string, flags: SandboxFlags) =>
      print(flags, await (await connectSandbox(flags)).approvals.deny(id), () => "Denied."),
    );
}

function describe({ id, state, sessionId, subject, mode, key, reason, input }: Approval): string {
  const lines = input.split("\n").map((line) => `  | ${plain(line)}`);
  return [fields({ id, state, session: sessionId, subject, mode, key, why: `it ${reason}` }), ...lines].join("\n");
}
