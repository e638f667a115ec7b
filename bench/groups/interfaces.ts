import { randomBytes } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Baton } from "../../src/client/index.ts";
import { baton, cleanEnv, okJson, Program, SYSTEM_NODE, startStack } from "../../test/support/stack.ts";
import type { Row } from "../report.ts";
import { elapsedMs, MB, mapValues, race } from "../sampling.ts";

type Call = () => Promise<unknown>;

const BARE_NODE = "starting Node";

async function succeeded(program: Program): Promise<void> {
  const { code, stderr } = await program.finished();
  if (code !== 0) throw new Error(stderr);
}

/** What the SDK adds to a bare `fetch`, and the CLI to starting Node, on small and large inputs. */
export async function* measure(): AsyncGenerator<Row> {
  await using stack = await startStack();
  const { gateway, sidecar } = stack;
  const { sandboxId, home, workspace } = sidecar;
  const sandbox = new Baton({ url: gateway.url, apiKey: gateway.apiKey }).sandbox(sandboxId);
  const env = {
    ...cleanEnv(home),
    BATON_GATEWAY: gateway.url,
    BATON_API_KEY: gateway.apiKey,
    BATON_SANDBOX: sandboxId,
  };
  const cli =
    (...args: string[]): Call =>
    () =>
      succeeded(baton(args, { env, cwd: home }));
  const post =
    (path: string, json: object): Call =>
    () =>
      okJson(sidecar.fetch(path, { json }));
  const session = await sandbox.start({ harness: "cli-base", sessionId: "sdk" });
  await cli("start", "cli-base", "--id", "cli")();
  await writeFile(join(workspace, "large"), randomBytes(50 * MB));

  const exec = (command: string): Record<"sdk" | "http" | "cli", Call> => ({
    sdk: () => sandbox.processes.exec(command),
    http: post("/terminals/commands", { command }),
    cli: cli("exec", "--", "sh", "-c", command),
  });
  const run = (command: string): Record<"sdk" | "http" | "cli", Call> => ({
    sdk: async () => (await sandbox.runs.dispatch(command, { harness: "cli-base", sessionId: "runs" })).result(),
    http: post("/agents/run", {
      sessionId: "runs",
      backend: { type: "cli-base" },
      parts: [{ type: "text", text: btoa(command) }],
    }),
    cli: cli("run", "cli-base", command, "--id", "runs"),
  });
  const features = {
    "A session's status": {
      sdk: () => session.status(),
      http: () => okJson(sidecar.fetch("/agents/sessions/sdk/interactive")),
      cli: cli("status", "cli"),
    },
    "A send, to its match": {
      sdk: () => session.send({ text: "echo a$((1+1))", until: "a2" }),
      http: () =>
        post("/terminals/sdk/send", {
          operationId: crypto.randomUUID(),
          control: session.control,
          text: "echo a$((1+1))",
          until: "a2",
        })(),
      cli: cli("send", "cli", "echo a$((1+1))", "--until", "a2"),
    },
    "A command that prints nothing": exec("true"),
    "A command that prints 7 MB": exec("seq 1000000"),
    "A run that prints nothing": run("true"),
    "A run that prints 7 MB": run("seq 1000000"),
    "A download of 50 MB": {
      sdk: async () => new Response((await sandbox.files.download("large")).body).arrayBuffer(),
      http: async () => (await sidecar.fetch("/files/raw?path=large")).arrayBuffer(),
      cli: cli("files", "get", "large", "copy"),
    },
  };

  const node: Call = () => succeeded(new Program(SYSTEM_NODE, ["-e", ""], { env }));
  for (const [name, calls] of Object.entries(features)) {
    const timed = mapValues({ ...calls, node }, (call: Call) => () => elapsedMs(call));
    const ms = await race(timed, { rounds: 7, warmUps: 2 }, (trial) => trial());
    const others = { fetch: ms.http, CLI: ms.cli, [BARE_NODE]: ms.node };
    yield { measure: `${name}, through the SDK`, unit: "ms", baton: ms.sdk, others, against: "fetch" };
  }
}
