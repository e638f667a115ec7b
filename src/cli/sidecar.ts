import { statSync } from "node:fs";
import { setFlagsFromString } from "node:v8";
import { type Command, Option } from "commander";
import { readSecret } from "../protocol/secret-format.ts";
import { jsonLog } from "../sidecar/log.ts";
import type { Confine, Sidecar } from "../sidecar/options.ts";
import { UsageError } from "./exit.ts";
import { readText } from "./input.ts";
import { defaultStateDir } from "./local-gateway.ts";
import { print } from "./output.ts";
import { examples } from "./target.ts";

type Flags = {
  gateway: string;
  state: string;
  workspace: string;
  name?: string;
  tokenFile?: string;
  joinTokenFile?: string;
  confine?: boolean;
  confineWith?: string;
  config?: string;
  record?: boolean;
  json?: boolean;
};

export function registerSidecar(program: Command): void {
  program
    .command("sidecar")
    .summary("make this machine a sandbox")
    .description("Link this machine to a gateway, with BATON_SIDECAR_TOKEN, or with BATON_JOIN_TOKEN to enrol it")
    .addOption(new Option("--gateway <url>", "the gateway's address").env("BATON_GATEWAY").makeOptionMandatory())
    .addOption(
      new Option("--state <folder>", "where it keeps its credential and journal").default(
        `${defaultStateDir()}-sidecar`,
        "~/.local/state/baton-sidecar",
      ),
    )
    .option("--workspace <folder>", "where sessions start and the file routes work", ".")
    .option("--name <name>", "the name of the sandbox that it enrols (default: the host name)")
    .option("--token-file <file>", "read the sidecar token from a file")
    .option("--join-token-file <file>", "read the join token from a file")
    .option("--confine", "run every child under bubblewrap")
    .option("--confine-with <command>", "run every child under this command: words, or a JSON array of them")
    .addOption(
      new Option("--config <file>", "its settings (default: sidecar.toml in the state folder)").env("BATON_CONFIG"),
    )
    .option("--record", "record terminals")
    .option("--json", "print {sandboxId} once linked")
    .addHelpText(
      "after",
      examples(
        "BATON_SIDECAR_TOKEN=... baton sidecar --gateway https://baton.example.com",
        "BATON_JOIN_TOKEN=... baton sidecar --gateway https://baton.example.com --workspace /srv/work --confine",
      ),
    )
    .action(run);
}

async function run(flags: Flags): Promise<void> {
  const options = {
    gateway: flags.gateway,
    token: await readToken("sidecar", flags.tokenFile),
    joinToken: await readToken("join", flags.joinTokenFile),
    name: flags.name,
    stateDir: flags.state,
    workspace: flags.workspace,
    hiddenDirs: [defaultStateDir(), ...[flags.tokenFile, flags.joinTokenFile, flags.config].filter(isFile)],
    confine: confineOf(flags),
    configPath: flags.config,
    record: flags.record,
  };
  const stopping = new AbortController();
  for (const signal of ["SIGTERM", "SIGINT"]) process.on(signal, () => stopping.abort());
  // Node undoes nohup. A sidecar that does not log to a terminal was meant to outlive it.
  const onTerminal = process.stderr.isTTY;
  process.on("SIGHUP", () => onTerminal && stopping.abort());
  // A log that can no longer be written must not end the sessions.
  process.stderr.on("error", () => {});
  const { startSidecar } = await import("../sidecar/index.ts");
  let sidecar: Sidecar;
  try {
    sidecar = await startSidecar({ ...options, signal: stopping.signal });
  } catch (error) {
    if (stopping.signal.aborted) process.exit(0);
    throw error;
  }
  stopping.signal.addEventListener("abort", () => void sidecar.close());
  process.on("SIGUSR2", sidecar.drain);
  // Node 20 has no middle compiler, and a key's short path takes thousands of keys to reach the optimising one.
  if (process.versions.node.startsWith("20.")) setFlagsFromString("--interrupt-budget=8000");
  // A fault in one session must not end all the others. Its message could quote input, so only its place is logged.
  process.on("uncaughtException", (error) => {
    jsonLog("error", "fault", { name: error?.name, at: error?.stack?.match(/^ +at .*$/gm)?.join("\n") });
  });
  print(flags, { sandboxId: sidecar.sandboxId }, ({ sandboxId }) => `Linked as sandbox ${sandboxId}`);
  await sidecar.done;
  process.exit(0);
}

const isFile = (path: string | undefined): path is string =>
  path !== undefined && statSync(path, { throwIfNoEntry: false })?.isFile() === true;

const SOURCES = {
  sidecar: { variable: "BATON_SIDECAR_TOKEN", flag: "--token-file" },
  join: { variable: "BATON_JOIN_TOKEN", flag: "--join-token-file" },
};

async function readToken(kind: keyof typeof SOURCES, file: string | undefined): Promise<string | undefined> {
  const { variable } = SOURCES[kind];
  const token = (file ? await readText(file) : process.env[variable])?.trim() || undefined;
  if (file && !token) throw new UsageError(`${file} is empty. It should hold a ${kind} token.`);
  const given = readSecret(token ?? "")?.kind;
  if (given !== kind && (given === "sidecar" || given === "join")) {
    const right = SOURCES[given];
    throw new UsageError(
      `${file ?? variable} holds a ${given} token. Give that as ${right.variable} or ${right.flag}.`,
    );
  }
  return token;
}

function confineOf({ confine, confineWith }: Flags): Confine | undefined {
  if (confineWith === undefined) return confine;
  let wrapper: unknown;
  try {
    wrapper = confineWith.trim().startsWith("[") ? JSON.parse(confineWith) : confineWith.match(/\S+/g);
  } catch {
    // Reported below.
  }
  if (Array.isArray(wrapper) && wrapper.length > 0 && wrapper.every((word) => typeof word === "string"))
    return { wrapper };
  throw new UsageError("--confine-with needs a command: words, or a JSON array of strings.");
}
