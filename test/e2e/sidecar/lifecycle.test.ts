import { cpSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, it } from "vitest";
import { Baton } from "../../../src/client/index.ts";
import {
  CLI,
  cleanEnv,
  okJson,
  Program,
  SYSTEM_NODE,
  startGateway,
  startRelay,
  startStack,
  tempDir,
} from "../../support/stack.ts";
import { printedBy, sandboxOf, uniqueSleep, watch } from "./support.ts";

const sidecarIn = (dir: string, gatewayUrl: string, env: Record<string, string>, cli = CLI): Program =>
  new Program(
    SYSTEM_NODE,
    [cli, "sidecar", "--json", "--gateway", gatewayUrl, "--state", join(dir, "state"), "--workspace", dir],
    {
      env: { ...cleanEnv(dir), ...env },
    },
  );

describe("a sidecar's end", () => {
  it("by kill -9 reads as lost, and the next boot ends the orphans", async () => {
    await using stack = await startStack();
    const sleep = uniqueSleep();
    const initialPrompt = `trap '' HUP; (setsid ${sleep.command} &); exec env -i ${sleep.command}`;
    const session = await sandboxOf(stack).start({ harness: "cli-base", initialPrompt });
    await expect.poll(sleep.running).toHaveLength(2);
    await stack.sidecar.kill();
    expect(sleep.running()).toHaveLength(2);
    await stack.sidecar.restart();
    expect(sleep.running()).toEqual([]);
    await expect.poll(() => session.status()).toMatchObject({ state: "exited", reason: "lost" });
    expect(readdirSync(join(stack.sidecar.stateDir, "children"))).toHaveLength(1);
  });

  it("by SIGTERM stops every child and reports it", async () => {
    await using stack = await startStack();
    const sandbox = sandboxOf(stack);
    const sleep = uniqueSleep();
    const session = await sandbox.start({ harness: "cli-base", initialPrompt: sleep.command });
    await sandbox.processes.spawn("sh", ["-c", `exec ${sleep.command}`]);
    await printedBy(sandbox, `trap '' HUP; ${sleep.command} &`);
    await expect.poll(sleep.running).toHaveLength(3);
    expect(await stack.sidecar.kill("SIGTERM")).toEqual({ code: 0, signal: null });
    expect(sleep.running()).toEqual([]);
    expect(await session.status()).toMatchObject({ state: "exited", reason: "stopped" });
  });

  it("by a drain waits for the present work, and refuses more", async () => {
    await using stack = await startStack();
    const sandbox = sandboxOf(stack);
    using watched = await watch(sandbox.terminal(), { command: "read line; echo got $line" });
    await sandbox.admin.drain();
    await expect.poll(() => stack.sidecar.log()).toContain('"draining"');
    expect((await stack.sidecar.fetch("/terminals", { json: {} })).status).toBe(409);
    expect((await stack.sidecar.fetch("/terminals/commands", { json: { command: "true" } })).status).toBe(409);
    watched.connection.write("it\r");
    await watched.shows("got it");
    expect(await stack.sidecar.program.exited).toEqual({ code: 0, signal: null });
    expect((await watched.connection.ended()).exit).toMatchObject({ exitCode: 0 });
  });

  it("by the deletion of its sandbox takes the children with it", async () => {
    await using stack = await startStack();
    const sleep = uniqueSleep();
    await sandboxOf(stack).processes.spawn("sh", ["-c", `exec ${sleep.command}`]);
    await expect.poll(sleep.running).toHaveLength(1);
    await sandboxOf(stack).delete();
    expect((await stack.sidecar.program.exited).code).toBe(0);
    expect(sleep.running()).toEqual([]);
  });
});

describe("two sidecars on one token", () => {
  it("leave the first in place, and the second waits its turn", async () => {
    await using gateway = await startGateway();
    const sandbox = await gateway.createSandbox();
    const first = await gateway.startSidecar({ sandbox });
    using watched = await watch(sandboxOf({ gateway, sidecar: first }).terminal(), { command: "cat" });
    await using dir = await tempDir();
    // As a machine cloned from a running one would, it starts with the first one's journal.
    cpSync(join(first.stateDir, "children"), join(dir.path, "state", "children"), { recursive: true });
    await using second = sidecarIn(dir.path, gateway.url, { BATON_SIDECAR_TOKEN: sandbox.sidecarToken });
    await expect.poll(() => second.stderr).toContain('"CONFLICT"');
    watched.connection.write("still here\r");
    await watched.shows(/still here.*still here/s);
    expect(first.log()).not.toContain("link.down");
    await first.kill("SIGTERM");
    expect(await second.firstJsonLine()).toEqual({ sandboxId: sandbox.id });
  });

  it("end the children of one that returns after it was replaced", async () => {
    await using gateway = await startGateway();
    await using relay = await startRelay(gateway);
    const sandbox = await gateway.createSandbox();
    const old = await gateway.startSidecar({ sandbox, via: relay });
    const sleep = uniqueSleep();
    await sandboxOf({ gateway, sidecar: old }).start({ harness: "cli-base", initialPrompt: sleep.command });
    await expect.poll(sleep.running).toHaveLength(1);
    relay.refuse();
    await gateway.startSidecar({ sandbox });
    relay.heal();
    expect((await old.program.exited).code).toBe(4);
    expect(sleep.running()).toEqual([]);
  });
});

describe("a link", () => {
  it("comes back to the same process after the gateway is killed", async () => {
    await using stack = await startStack();
    using watched = await watch(sandboxOf(stack).terminal());
    watched.connection.write("kept=$((6 * 7)); echo set-$kept\r");
    await watched.shows("set-42");
    await stack.gateway.restart();
    watched.connection.write("echo again-$kept\r");
    await watched.shows("again-42");
  });

  it("carries an exit that happened while it was down", async () => {
    await using gateway = await startGateway();
    await using relay = await startRelay(gateway);
    const sidecar = await gateway.startSidecar({ via: relay });
    const command = "echo waiting; until test -e go; do sleep 0.05; done; echo last words; exit 3";
    using watched = await watch(sandboxOf({ gateway, sidecar }).terminal(), { command });
    await watched.shows("waiting");
    relay.refuse();
    writeFileSync(join(sidecar.workspace, "go"), "");
    await expect.poll(() => sidecar.log()).toContain("session.exited");
    relay.heal();
    expect((await watched.connection.ended()).exit).toMatchObject({ exitCode: 3 });
    expect(watched.text()).toBe("waiting\r\nlast words\r\n");
  });
});

describe("the credential", () => {
  it("comes from enrolment once, and is kept privately", async () => {
    await using gateway = await startGateway();
    const { joinToken } = await okJson<{ joinToken: string }>(
      gateway.fetch("/v1/join-tokens", { json: { name: "image" } }),
    );
    const sidecar = await gateway.startSidecar({ env: { BATON_JOIN_TOKEN: joinToken } });
    const enrolled = sidecar.sandboxId;
    const path = join(sidecar.stateDir, "sidecar.json");
    expect(statSync(path).mode & 0o777).toBe(0o600);
    expect(readFileSync(path, "utf8")).not.toContain(joinToken);
    await sidecar.restart();
    expect(sidecar.sandboxId).toBe(enrolled);

    await sidecar.kill();
    await sandboxOf({ gateway, sidecar }).delete();
    await sidecar.restart();
    expect(sidecar.sandboxId).not.toBe(enrolled);
  });

  it("rotates without dropping a session, outlasts a restart, and is never logged", async () => {
    await using gateway = await startGateway();
    const sandbox = await gateway.createSandbox();
    const sidecar = await gateway.startSidecar({ sandbox });
    const client = sandboxOf({ gateway, sidecar });
    using watched = await watch(client.terminal(), { command: "cat" });
    const { sidecarToken } = await client.admin.rotateSidecarToken();
    await expect.poll(() => sidecar.log()).toContain("token.rotated");
    watched.connection.write("hunter2\r");
    await watched.shows(/hunter2.*hunter2/s);
    await sidecar.restart();
    expect(sidecar.sandboxId).toBe(sandbox.id);
    for (const secret of [sidecarToken, sandbox.sidecarToken, "hunter2"]) expect(sidecar.log()).not.toContain(secret);
  });

  it.each([
    [{}, /Set BATON_SIDECAR_TOKEN/],
    [{ BATON_SIDECAR_TOKEN: "wrong" }, /UNAUTHORIZED/],
    [{ BATON_JOIN_TOKEN: "wrong" }, /UNAUTHORIZED/],
  ])("if %j, ends the sidecar with the cause", async (env, cause) => {
    await using gateway = await startGateway();
    await using dir = await tempDir();
    await using sidecar = sidecarIn(dir.path, gateway.url, env);
    const { code, stderr } = await sidecar.finished();
    expect(stderr).toMatch(cause);
    expect(code).not.toBe(0);
  });
});

it("starts without its PTY library, says why it has no terminals, and still runs commands", async () => {
  await using gateway = await startGateway();
  await using dir = await tempDir();
  cpSync(dirname(CLI), join(dir.path, "dist"), { recursive: true });
  writeFileSync(join(dir.path, "package.json"), '{"type":"module"}');
  const { id, sidecarToken } = await gateway.createSandbox();
  await using program = sidecarIn(
    dir.path,
    gateway.url,
    { BATON_SIDECAR_TOKEN: sidecarToken },
    join(dir.path, "dist/cli.js"),
  );
  await program.firstJsonLine();
  const sandbox = new Baton({ url: gateway.url, apiKey: gateway.apiKey }).sandbox(id);
  expect(await sandbox.runtime.json("GET", "/capabilities")).toMatchObject({ interactiveAgent: { start: false } });
  await expect(sandbox.createTerminal()).rejects.toThrow(/Terminals cannot start.*node-pty/);
  expect((await sandbox.processes.exec("echo piped")).stdout).toBe("piped\n");
});

describe("a timeout", () => {
  it("ends an idle session and spares a busy one", async () => {
    await using stack = await startStack({ settings: { BATON_IDLE_TIMEOUT_SECONDS: "3" } });
    const terminal = sandboxOf(stack).terminal();
    using _busy = await watch(terminal, { command: "while sleep 0.1; do echo .; done" });
    using idle = await watch(sandboxOf(stack).terminal(), { command: "cat" });
    expect((await idle.connection.ended()).exit).toMatchObject({ reason: "stopped" });
    expect((await terminal.info()).isRunning).toBe(true);
  });

  it("ends a busy session at its lifetime", async () => {
    await using stack = await startStack({ settings: { BATON_LIFETIME_SECONDS: "1" } });
    using busy = await watch(sandboxOf(stack).terminal(), { command: "while sleep 0.1; do echo .; done" });
    expect((await busy.connection.ended()).exit).toMatchObject({ reason: "stopped" });
  });
});
