import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { Baton, type Process, type Processes } from "../../src/client/index.ts";
import { MIB } from "../../src/protocol/limits.ts";
import { CommandAnswer, FinishedProcess } from "../../src/protocol/processes.ts";
import { baton, cleanEnv, okJson, type Program, type Stack, startRelay, startStack } from "../support/stack.ts";

let stack: Stack;
let processes: Processes;
const processesAt = (url: string): Processes =>
  new Baton({ url, apiKey: stack.gateway.apiKey }).sandbox(stack.sidecar.sandboxId).processes;
beforeAll(async () => {
  stack = await startStack();
  processes = processesAt(stack.gateway.url);
});
afterAll(() => stack[Symbol.asyncDispose]());

const at = (path: string): string => join(stack.sidecar.workspace, path);
const spawn = (script: string, fields: object = {}): Promise<Response> =>
  stack.sidecar.fetch("/process/spawn", { json: { executable: "sh", args: ["-c", script], ...fields } });

async function pidIn(file: string): Promise<number> {
  await expect.poll(() => existsSync(at(file)) && readFileSync(at(file), "utf8").endsWith("\n")).toBe(true);
  return Number(readFileSync(at(file), "utf8"));
}

function alive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

async function textOf(child: Process, each?: () => void): Promise<string> {
  const chunks: Uint8Array[] = [];
  for await (const output of child.output()) {
    chunks.push(output.type === "gap" ? Buffer.from("<gap>") : output.bytes);
    each?.();
  }
  return Buffer.concat(chunks).toString();
}

describe("a command", () => {
  it("gives its output and exit code", async () => {
    const json = { command: 'printf "$A\\342"; sleep .1; printf "\\224\\200B"; pwd >&2; exit 7', env: { A: "A" } };
    const { result } = CommandAnswer.parse(await okJson(stack.sidecar.fetch("/terminals/commands", { json })));
    expect(result).toMatchObject({ exitCode: 7, stdout: "A─B", stderr: `${stack.sidecar.workspace}\n` });
  });

  it("returns although it left a daemon holding its output", async () => {
    const { stdout } = await processes.exec("sleep 600 & echo $!");
    expect(alive(Number(stdout))).toBe(true);
  });

  it("says so when the beginning of its output was dropped", async () => {
    const { stdout, truncated } = await processes.exec(`yes | head -c ${20 * MIB}; echo end`);
    expect([truncated, stdout.endsWith("y\nend\n"), stdout.length <= 16 * MIB]).toEqual([true, true, true]);
  });
});

describe("a blocking spawn", () => {
  it("takes input, and only the environment that it was given", async () => {
    const fields = { blocking: true, stdin: "in ", env: { ONLY: "this" }, inheritEnv: false };
    const { data } = await okJson<{ data: unknown }>(spawn('cat; echo "$ONLY$LANG"', fields));
    expect(FinishedProcess.parse(data)).toMatchObject({ exitCode: 0, stdout: "in this\n" });
  });

  it("is stopped with its tree at the timeout", async () => {
    expect((await spawn("sleep 600 & echo $! > timed; wait", { blocking: true, timeoutMs: 1500 })).status).toBe(408);
    await expect.poll(async () => alive(await pidIn("timed"))).toBe(false);
  });

  it("is stopped when the SDK's call is aborted", async () => {
    const leaving = new AbortController();
    const { signal } = leaving;
    const call = processes.exec("echo $$ > aborted; exec sleep 600", { timeoutMs: 600_000, signal });
    const pid = await pidIn("aborted");
    leaving.abort();
    await expect(call).rejects.toThrow();
    await expect.poll(() => alive(pid)).toBe(false);
  });

  it("gives the SDK its result or its error after the answer has begun", async () => {
    expect(await processes.exec("sleep 1.2; echo late")).toMatchObject({ exitCode: 0, stdout: "late\n" });
    await expect(processes.exec("sleep 600", { timeoutMs: 1200 })).rejects.toMatchObject({ code: "PROCESS_TIMEOUT" });
  });

  // workerd takes a plain close as a half-close, and notices it only when it next writes.
  it("is stopped when its caller's connection is reset", async () => {
    const caller = request(`${stack.sidecar.runtimeUrl}/process/spawn`, {
      method: "POST",
      headers: { authorization: `Bearer ${stack.gateway.apiKey}` },
    });
    caller.on("error", () => {});
    caller.end(
      JSON.stringify({
        executable: "sh",
        args: ["-c", "echo $$ > left; exec sleep 600"],
        blocking: true,
        timeoutMs: 600_000,
      }),
    );
    const pid = await pidIn("left");
    caller.socket?.resetAndDestroy();
    await expect.poll(() => alive(pid)).toBe(false);
  });

  it.each([{ executable: "no-such-program" }, { cwd: "no-such-folder" }, { timeoutMs: 600_001 }, { args: ["\0"] }])(
    "refuses %j",
    async (fields) => {
      expect((await spawn("true", { blocking: true, ...fields })).status).toBe(400);
    },
  );
});

describe("an idempotency key", () => {
  it("starts one process for many racing copies, and refuses other content", async () => {
    const fields = { blocking: true, idempotencyKey: "once" };
    const answers = await Promise.all(
      Array.from({ length: 30 }, () => okJson(spawn("echo x >> once; echo $$", fields))),
    );
    expect(new Set(answers.map((answer) => JSON.stringify(answer))).size).toBe(1);
    expect(readFileSync(at("once"), "utf8")).toBe("x\n");
    expect((await spawn("true", fields)).status).toBe(409);
  });

  it("can be used again after a refusal", async () => {
    expect((await spawn("true", { idempotencyKey: "again", cwd: "absent" })).status).toBe(400);
    expect((await spawn("true", { idempotencyKey: "again" })).status).toBe(201);
  });

  it("starts nothing after the sidecar was restarted", async () => {
    await using sidecar = await stack.gateway.startSidecar();
    const json = { executable: "sh", args: ["-c", "echo x >> once"], blocking: true, idempotencyKey: "once" };
    await okJson(sidecar.fetch("/process/spawn", { json }));
    await sidecar.restart();
    expect((await sidecar.fetch("/process/spawn", { json })).status).toBe(410);
    expect(readFileSync(join(sidecar.workspace, "once"), "utf8")).toBe("x\n");
  });
});

describe("a background process", () => {
  it("is listed, and is signalled with its tree", async () => {
    const child = await processes.spawn("sh", ["-c", "sleep 600 & echo $! > tree; wait"]);
    const grandchild = await pidIn("tree");
    expect(await processes.list()).toContainEqual(
      expect.objectContaining({ pid: child.pid, running: true, exitCode: -1 }),
    );
    await expect(processes.get(grandchild).kill()).rejects.toMatchObject({ code: "NOT_FOUND" });
    await child.kill("SIGKILL", { tree: true });
    expect(await child.wait()).toMatchObject({ running: false, exitCode: 137, exitSignal: "SIGKILL" });
    await expect.poll(() => alive(grandchild)).toBe(false);
  });

  it("streams its log as it is written", async () => {
    const { pid } = await processes.spawn("sh", ["-c", "echo one; until [ -e go ]; do sleep .02; done; echo two >&2"]);
    let text = "";
    for await (const chunk of (await stack.sidecar.fetch(`/process/${pid}/logs`)).body as ReadableStream<Uint8Array>) {
      text += Buffer.from(chunk);
      if (text.includes("one")) writeFileSync(at("go"), "");
    }
    expect(text).toContain('event: stdout\ndata: {"type":"stdout","data":"one\\n"}\n\n');
    expect(text).toContain('event: stderr\ndata: {"type":"stderr","data":"two\\n"}\n\n');
  });

  it("gives each byte once although the connection is cut", async () => {
    await using relay = await startRelay(stack.gateway);
    const child = await processesAt(relay.url).spawn("sh", ["-c", "for i in $(seq 100); do echo $i; sleep .01; done"]);
    let events = 0;
    const text = await textOf(child, () => ++events % 5 === 1 && events < 25 && relay.cut());
    expect(text).toBe(Array.from({ length: 100 }, (_, i) => `${i + 1}\n`).join(""));
    expect(relay.accepted).toBeGreaterThan(1);
  });

  it("tells a late reader what it missed", async () => {
    const child = await processes.spawn("sh", ["-c", `yes | head -c ${20 * MIB}`]);
    await child.wait();
    let bytes = 0;
    const gaps: number[] = [];
    for await (const output of child.output()) {
      if (output.type === "gap") gaps.push(output.missedBytes);
      else bytes += output.bytes.length;
    }
    expect(gaps).toEqual([20 * MIB - bytes]);
  });
});

describe("baton exec", () => {
  const exec = (...args: string[]): Program =>
    baton(["exec", ...args], {
      env: {
        ...cleanEnv(stack.sidecar.home),
        BATON_GATEWAY: stack.gateway.url,
        BATON_API_KEY: stack.gateway.apiKey,
        BATON_SANDBOX: stack.sidecar.sandboxId,
      },
    });

  it("passes on input, output and the exit code", async () => {
    await using program = exec("-i", "-e", "A=b=c", "sh", "-c", 'cat; echo "$A" >&2; exit 9');
    program.child.stdin.end("héllo");
    expect(await program.finished()).toMatchObject({ code: 9, stdout: "héllo", stderr: "b=c\n" });
  });

  it("takes one argument as a shell line, and prints JSON", async () => {
    expect(JSON.parse((await exec("--json", "echo a | tr a b").finished()).stdout)).toMatchObject({
      exitCode: 0,
      stdout: "b\n",
    });
  });

  it("exits with 124 at the timeout", async () => {
    expect((await exec("--timeout", "1", "sleep", "600").finished()).code).toBe(124);
  });

  it("stops the command when its reader has seen enough", async () => {
    await using program = exec("echo $$ > piped; while echo more; do sleep .02; done");
    await program.printed(/more/);
    program.child.stdout.destroy();
    expect((await program.exited).code).toBe(0);
    await expect.poll(async () => alive(await pidIn("piped"))).toBe(false);
  });

  it("passes on an interrupt", async () => {
    await using program = exec("echo ready; exec sleep 600");
    await program.printed(/ready/);
    expect((await program.kill("SIGINT")).code).toBe(130);
  });
});

it("lets a command open its standard streams by name", async () => {
  const result = await processes.exec("cat /dev/stdin && echo out > /dev/stdout && echo err > /dev/stderr");
  expect(result).toMatchObject({ exitCode: 0, stdout: "out\n", stderr: "err\n" });
});

it("lets a command open the input that it was given by name", async () => {
  const stdin = "é\n".repeat(100_000);
  const response = spawn("", { executable: "cat", args: ["/dev/stdin"], stdin, blocking: true });
  expect(await okJson(response)).toMatchObject({ data: { exitCode: 0, stdout: stdin } });
});

it("keeps bash from taking a spawn for a remote login, and reading ~/.bashrc", async () => {
  const response = spawn("", { executable: "bash", args: ["-c", 'echo "[$PS1]"'], blocking: true });
  expect(await okJson(response)).toMatchObject({ data: { stdout: "[]\n" } });
});

it("runs a command with a BOM and CRLF like a clean one", async () => {
  const json = { command: "\uFEFFif true; then\r\n  echo a\r\nfi\r\n" };
  const answer = CommandAnswer.parse(await okJson(stack.sidecar.fetch("/terminals/commands", { json })));
  expect(answer.result).toMatchObject({ exitCode: 0, stdout: "a\n" });
});
