import { type Command, Option } from "commander";
import { allSandboxes } from "../../client/all-sandboxes.ts";
import type { Environment } from "../../protocol/fields.ts";
import type { LocationHint, SandboxInfo } from "../../protocol/sandboxes.ts";
import { UsageError } from "../exit.ts";
import { readText } from "../input.ts";
import { fields, note, plain, print, table } from "../output.ts";
import {
  connect,
  connectSandbox,
  examples,
  type GatewayFlags,
  gatewayCommand,
  publicUrl,
  type SandboxFlags,
  sandboxCommand,
} from "../target.ts";
import { connectAdmin, printConfirmation, printRotation } from "./connect.ts";
import { parseEnvFile } from "./env-file.ts";

const stateOf = ({ status, paused, draining }: SandboxInfo): string =>
  [status, paused && "paused", draining && "draining"].filter(Boolean).join(", ");

async function readVariables(assignments: string[], file: string | undefined): Promise<Environment> {
  const fromFile = file === undefined ? {} : parseEnvFile(await readText(file), file);
  const given = assignments.map((assignment) => {
    const [name = "", ...rest] = assignment.split("=");
    const value = rest.length > 0 ? rest.join("=") : process.env[name];
    if (name === "") throw new UsageError("A variable needs a name before its =.");
    if (value === undefined) throw new UsageError(`${name} is not set here. Export it, or write ${name}=value.`);
    return [name, value];
  });
  return { ...fromFile, ...Object.fromEntries(given) };
}

/** A command on the sandbox that its argument names. */
const about = (group: Command, name: string, description: string): Command =>
  gatewayCommand(group, `${name} <sandbox>`).description(description);

export function registerSandboxes(program: Command): void {
  const group = program.command("sandboxes").description("create, list, pause, drain and delete sandboxes");

  gatewayCommand(group, "ls")
    .description("list the sandboxes, newest first")
    .addOption(new Option("--status <status>", "only these").choices(["pending", "running", "stopped"]))
    .action(async (flags: GatewayFlags & { status?: string }) => {
      print(flags, await allSandboxes(await connect(flags), { status: flags.status }), (sandboxes) =>
        table(sandboxes, {
          ID: ({ id }) => id,
          NAME: ({ name }) => name,
          STATUS: stateOf,
          SIDECAR: ({ sidecarVersion }) => sidecarVersion,
          CREATED: ({ createdAt }) => createdAt,
        }),
      );
    });

  gatewayCommand(group, "create [name]")
    .description("create a sandbox, and print the command that links a machine to it")
    .option("--location <hint>", "the Cloudflare region to keep it in, such as weur or enam")
    .option("--operation-id <id>", "the same id gives the same sandbox")
    .action(
      async (name: string | undefined, flags: GatewayFlags & { location?: LocationHint; operationId?: string }) => {
        const baton = await connect(flags);
        const created = await baton.createSandbox({
          name,
          locationHint: flags.location,
          operationId: flags.operationId,
        });
        const url = await publicUrl(baton, flags);
        print(flags, created, ({ id, sidecarToken }) =>
          sidecarToken
            ? `${id}\n\nOn the machine, run:\n  BATON_SIDECAR_TOKEN=${sidecarToken} baton sidecar --gateway ${url}`
            : id,
        );
      },
    );

  about(group, "show", "show one sandbox").action(async (sandbox: string, flags: GatewayFlags) => {
    const { connection: _credential, ...info } = await (await connectSandbox({ ...flags, sandbox })).info();
    print(flags, info, ({ id, name, sidecarVersion, createdAt, offlineSince, joined, metadata }) =>
      fields({
        id,
        name,
        status: stateOf(info),
        sidecar: sidecarVersion,
        created: createdAt,
        "offline since": offlineSince,
        joined,
        metadata: metadata && JSON.stringify(metadata),
      }),
    );
  });

  about(group, "rm", "stop its processes and erase its data").action(async (sandbox: string, flags: GatewayFlags) => {
    const target = await connectSandbox({ ...flags, sandbox });
    await target.delete();
    print(flags, { deleted: target.id }, () => "Deleted.");
  });

  for (const [name, description, done] of [
    ["pause", "refuse starts and input; status and stop still work", "Paused."],
    ["resume", "undo a pause", "Resumed."],
  ] as const) {
    about(group, name, description).action(async (sandbox: string, flags: GatewayFlags) => {
      printConfirmation(flags, await (await connectAdmin({ ...flags, sandbox })).setPaused(name === "pause"), done);
    });
  }

  about(group, "drain", "refuse new starts, and have the sidecar exit once it is empty").action(
    async (sandbox: string, flags: GatewayFlags) => {
      print(flags, await (await connectAdmin({ ...flags, sandbox })).drain(), () => "Draining.");
    },
  );

  about(group, "rotate", "give the sidecar a new token, without dropping its sessions")
    .option("--cut", "for a stolen token: end it and its links now, and hand the new one to nobody")
    .action(async (sandbox: string, flags: GatewayFlags & { cut?: boolean }) => {
      const { cut = false } = flags;
      printRotation(flags, await (await connectAdmin({ ...flags, sandbox })).rotateSidecarToken({ cut }), cut);
    });

  sandboxCommand(program, "env [variables...]")
    .description("replace the write-only variables, such as model keys, that later launches get")
    .option("--file <path>", "read them from a .env file")
    .option("--session <id>", "for this session only, on top of the sandbox's")
    .option("--clear", "set none")
    .addHelpText(
      "after",
      examples(
        "baton env ANTHROPIC_API_KEY LOG_LEVEL=debug   # a bare name is read from here",
        "baton env --file .env",
      ),
    )
    .action(
      async (assignments: string[], flags: SandboxFlags & { file?: string; session?: string; clear?: boolean }) => {
        const env = await readVariables(assignments, flags.file);
        if ((Object.keys(env).length === 0) !== (flags.clear ?? false)) {
          throw new UsageError("Give at least one variable, or --clear alone.");
        }
        const answer = await (await connectAdmin(flags)).setEnv(env, { sessionId: flags.session });
        print(flags, answer, ({ names }) => names.map(plain).join("\n"));
        if (!flags.json) note("These replace any set before. Running processes keep what they started with.");
      },
    );
}
