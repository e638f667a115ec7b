import { once } from "node:events";
import { existsSync } from "node:fs";
import { mkdir, readFile, stat, writeFile } from "node:fs/promises";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { beforeEach, describe, expect, it, onTestFinished } from "vitest";
import { call } from "../support/http.ts";
import { descendantsOf, killIfAlive, stillRunning } from "../support/processes.ts";
import { baton, cleanEnv, okJson, type Program, tempDir } from "../support/stack.ts";

type Ready = { url: string; apiKey: string; sandboxId?: string };

let home: string;
let state: string;

beforeEach(async () => {
  const dir = await tempDir();
  onTestFinished(async () => await dir[Symbol.asyncDispose]());
  home = dir.path;
  // Inside the workspace, too long for a socket's path, and with characters that a shell or a URL would misread.
  state = join(home, `état $x #1 ${"long".repeat(30)}`);
});

const up = (args: string[] = [], env: Record<string, string> = {}): Program =>
  baton(["up", "--port", "0", "--state", state, ...args], { env: { ...cleanEnv(home), ...env }, cwd: home });

const runtime = ({ url, apiKey, sandboxId }: Ready, path: string, json?: object): Promise<Response> =>
  call(`${url}/v1/sandboxes/${sandboxId}/runtime${path}`, apiKey, { json });

async function shell(ready: Ready, command: string): Promise<string> {
  return (await okJson<{ result: { stdout: string } }>(runtime(ready, "/terminals/commands", { command }))).result
    .stdout;
}

const savedSecrets = async (): Promise<Record<string, string>> =>
  JSON.parse(await readFile(join(state, "secrets.json"), "utf8"));

describe("starting", () => {
  it("prints one line of JSON, by when the sandbox answers", async () => {
    await using program = up(["--json"]);
    const ready = await program.firstJsonLine<Ready>();
    expect(Object.keys(ready)).toEqual(["url", "apiKey", "sandboxId"]);
    expect(ready.url).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/);
    expect(await shell(ready, "pwd")).toBe(`${home}\n`);
    expect(program.stdout).toBe(`${JSON.stringify(ready)}\n`);
  });

  it("prints a link to the console with the key and sandbox in its fragment", async () => {
    await using program = up();
    const [, url = "", apiKey = "", sandboxId] = await program.printed(/(http:\S+)\/#key=(\S+)&sandbox=(\S+)\n/);
    expect(await shell({ url, apiKey, sandboxId }, "echo hello")).toBe("hello\n");
    expect((await fetch(url)).headers.get("content-type")).toContain("text/html");
  });

  it("creates no sandbox under --no-sidecar", async () => {
    await using program = up(["--json", "--no-sidecar"]);
    const { url, apiKey, ...rest } = await program.firstJsonLine<Ready>();
    expect(rest).toEqual({});
    expect(await okJson(call(`${url}/v1/sandboxes`, apiKey, {}))).toMatchObject({ total: 0 });
  });

  it("passes settings from its environment to the gateway", async () => {
    await using program = up(["--json"], { BATON_PUBLIC_URL: "https://baton.example" });
    const { url, apiKey, sandboxId } = await program.firstJsonLine<Ready>();
    expect(await okJson(call(`${url}/v1/sandboxes/${sandboxId}`, apiKey, {}))).toMatchObject({
      connection: { runtimeUrl: expect.stringMatching(/^https:\/\/baton\.example\//) },
    });
  });

  it("has other commands print its public address, where that is for another machine", async () => {
    await using program = up(["--json"], { BATON_PUBLIC_URL: "https://baton.example" });
    const ready = await program.firstJsonLine<Ready>();
    const { data } = await okJson<{ data: { sessionId: string } }>(runtime(ready, "/terminals", {}));
    for (const line of [`share --session ${data.sessionId}`, "sandboxes create", "join-tokens create image"]) {
      await using command = baton([...line.split(" "), "--state", state], { env: cleanEnv(home) });
      const { stdout, stderr } = await command.finished();
      expect(stdout + stderr).toMatch(/https:\/\/baton\.example(\/#grant=|\n)/);
    }
  });
});

describe("refusals", () => {
  const refusal = async (program: Program): Promise<string> => {
    await using _ = program;
    const { code, stdout, stderr } = await program.finished();
    expect({ failed: code !== 0, stdout }).toEqual({ failed: true, stdout: "" });
    return stderr;
  };

  it("names a setting that is out of range, before it makes any state", async () => {
    expect(await refusal(up([], { BATON_LEASE_SECONDS: "0" }))).toContain("BATON_LEASE_SECONDS");
    await expect(stat(state)).rejects.toMatchObject({ code: "ENOENT" });
  });

  it("names a port that is busy, or is not a port", async () => {
    await using busy = createServer().listen(0, "127.0.0.1");
    await once(busy, "listening");
    const { port } = busy.address() as AddressInfo;
    expect(await refusal(up(["--port", String(port)]))).toContain(`Port ${port} is in use`);
    expect(await refusal(up(["--port", "65536"]))).toContain("from 0 to 65535");
  });

  it("names a workspace that does not exist", async () => {
    expect(await refusal(up(["--workspace", join(home, "missing")]))).toContain(join(home, "missing"));
  });

  it("refuses a state folder that is in use, and leaves its user running", async () => {
    await using first = up(["--json"]);
    const ready = await first.firstJsonLine<Ready>();
    expect(await refusal(up())).toContain(`is using ${state}`);
    expect(await shell(ready, "echo alive")).toBe("alive\n");
  });

  it("never replaces or quotes a damaged secrets file", async () => {
    const damaged = '{"version": 1, "BATON_ROOT_KEY": hunter2';
    await mkdir(state);
    await writeFile(join(state, "secrets.json"), damaged);
    const message = await refusal(up());
    expect(message).toContain("secrets.json is damaged");
    expect(message).not.toContain("hunter2");
    expect(await readFile(join(state, "secrets.json"), "utf8")).toBe(damaged);
  });
});

describe("secrets", () => {
  it("are private on disk, and in no command line, shell environment or file route", async () => {
    await using program = up(["--json"]);
    const ready = await program.firstJsonLine<Ready>();
    const { BATON_ROOT_KEY = "", BATON_SIGNING_KEY = "" } = await savedSecrets();
    expect(BATON_ROOT_KEY).toBe(ready.apiKey);
    expect((await stat(join(state, "secrets.json"))).mode & 0o777).toBe(0o600);
    expect((await stat(state)).mode & 0o777).toBe(0o700);

    // Through a file, since a command's output may have secrets redacted.
    await shell(ready, "env > env.txt");
    const commandLines = descendantsOf(program.pid).map(({ command }) => command);
    const visible = [await readFile(join(home, "env.txt"), "utf8"), ...commandLines, program.stderr].join("\n");
    expect(visible).toMatch(/HOME=.*workerd serve/s);
    for (const secret of [BATON_ROOT_KEY, BATON_SIGNING_KEY]) expect(visible).not.toContain(secret);

    expect((await runtime(ready, "/files/read", { path: "env.txt" })).status).toBe(200);
    expect((await runtime(ready, "/files/read", { path: join(state, "secrets.json") })).status).toBe(403);
  });

  it("are read from a file that an editor gave a BOM and CRLF", async () => {
    const secrets = { version: 1, BATON_ROOT_KEY: `a${crypto.randomUUID()}`, BATON_SIGNING_KEY: crypto.randomUUID() };
    await mkdir(state);
    await writeFile(join(state, "secrets.json"), `\ufeff${JSON.stringify(secrets, null, 2).replaceAll("\n", "\r\n")}`);
    await using program = up(["--json", "--no-sidecar"]);
    expect(await program.firstJsonLine()).toMatchObject({ apiKey: secrets.BATON_ROOT_KEY });
  });
});

describe("ending and starting again", () => {
  const endings: Record<string, (pid: number) => void> = {
    "kill -9 of itself alone": (pid) => process.kill(pid, "SIGKILL"),
    "kill -9 of its process group": (pid) => process.kill(-pid, "SIGKILL"),
    "SIGTERM to itself": (pid) => process.kill(pid, "SIGTERM"),
    "SIGTERM to its process group": (pid) => process.kill(-pid, "SIGTERM"),
    "Ctrl-C": (pid) => process.kill(-pid, "SIGINT"),
  };

  it.each(Object.entries(endings))("leaves nothing after %s, and comes back the same", async (name, end) => {
    await using first = up(["--json"]);
    const ready = await first.firstJsonLine<Ready>();
    const terminal = await okJson<{ data: { sessionId: string } }>(runtime(ready, "/terminals", {}));
    const children = descendantsOf(first.pid);
    expect(children.map(({ command }) => command).join("\n")).toMatch(/workerd serve.*bash/s);

    end(first.pid);
    const { code } = await first.exited;
    if (!name.startsWith("kill -9")) expect(code, first.stderr).toBe(0);
    await using second = up(["--json", "--port", new URL(ready.url).port]);
    expect(await second.firstJsonLine()).toEqual(ready);

    await expect.poll(() => stillRunning(children)).toEqual([]);
    await expect
      .poll(() => okJson(runtime(ready, `/terminals/${terminal.data.sessionId}`)))
      .toMatchObject({ data: { isRunning: false } });
  });

  it("finishes stopping its processes when a signal is repeated", async () => {
    await using program = up(["--json"]);
    const ready = await program.firstJsonLine<Ready>();
    const stubborn = "trap 'touch asked' HUP TERM; touch started; while :; do sleep 0.05; done";
    await okJson(runtime(ready, "/process/spawn", { executable: "sh", args: ["-c", stubborn] }));
    await expect.poll(() => existsSync(join(home, "started"))).toBe(true);
    const children = descendantsOf(program.pid);
    program.child.kill("SIGINT");
    await expect.poll(() => existsSync(join(home, "asked"))).toBe(true);
    expect(await program.kill("SIGINT")).toEqual({ code: 0, signal: null });
    expect(stillRunning(children)).toEqual([]);
  });

  it("fails, and says why, if workerd dies", async () => {
    await using program = up(["--json"]);
    await program.firstJsonLine();
    const children = descendantsOf(program.pid);
    for (const { pid, command } of children) if (command.includes("workerd serve")) killIfAlive(pid);
    expect(await program.finished()).toMatchObject({ code: 1, stderr: expect.stringContaining("ended with SIGKILL") });
    expect(stillRunning(children)).toEqual([]);
  });

  it("keeps serving when its sandbox is deleted, and makes another next time", async () => {
    await using first = up(["--json"]);
    const { url, apiKey, sandboxId } = await first.firstJsonLine<Ready>();
    await okJson(call(`${url}/v1/sandboxes/${sandboxId}`, apiKey, { method: "DELETE" }));
    await expect.poll(() => first.stderr).toContain("no longer a sandbox");
    expect(await okJson(call(`${url}/v1/sandboxes`, apiKey, {}))).toMatchObject({ total: 0 });
    await first.kill("SIGTERM");

    await using second = up(["--json"]);
    const ready = await second.firstJsonLine<Ready>();
    expect(ready.sandboxId).not.toBe(sandboxId);
    expect(await shell(ready, "echo again")).toBe("again\n");
  });

  it("links the same sandbox after its sidecar token was cut", async () => {
    await using first = up(["--json"]);
    const { url, apiKey, sandboxId } = await first.firstJsonLine<Ready>();
    await okJson(call(`${url}/v1/sandboxes/${sandboxId}/sidecar-token`, apiKey, { json: { cut: true } }));
    await first.kill("SIGTERM");

    await using second = up(["--json"]);
    const ready = await second.firstJsonLine<Ready>();
    expect(ready.sandboxId).toBe(sandboxId);
    expect(await shell(ready, "echo again")).toBe("again\n");
  });
});
