import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import type { Sandbox } from "../../../src/client/sandbox.ts";
import type { Capabilities } from "../../../src/protocol/capabilities.ts";
import { installed } from "../../support/installed.ts";
import { type Gateway, okJson, type Sidecar, startGateway, tempDir } from "../../support/stack.ts";
import { printedBy, sandboxOf, uniqueSleep, watch } from "./support.ts";

let gateway: Gateway;
beforeAll(async () => {
  gateway = await startGateway();
});
afterAll(() => gateway[Symbol.asyncDispose]());

describe.runIf(installed("bwrap"))("under bubblewrap", () => {
  let sidecar: Sidecar;
  let sandbox: Sandbox;
  beforeAll(async () => {
    sidecar = await gateway.startSidecar({ args: ["--confine"] });
    sandbox = sandboxOf({ gateway, sidecar });
  });

  it("terminals and commands see neither the sidecar nor its state, and write only to the workspace", async () => {
    const probe = [
      `test -e ${sidecar.stateDir}/sidecar.json || echo no-state`,
      `test -e /proc/${sidecar.pid} || echo no-sidecar`,
      "test -w /usr || echo read-only",
      "echo kept > file && echo kept > ~/file && echo writable",
    ].join("; ");
    const expected = "no-state\nno-sidecar\nread-only\nwritable\n";
    expect((await sandbox.processes.exec(probe)).stdout).toBe(expected);
    expect(await printedBy(sandbox, probe)).toBe(expected.replaceAll("\n", "\r\n"));
    expect(readFileSync(join(sidecar.workspace, "file"), "utf8")).toBe("kept\n");
    expect(existsSync(join(sidecar.home, "file"))).toBe(false);
  });

  it("the file that holds the token cannot be read", async () => {
    // Outside /tmp, which is hidden anyway.
    const dir = await mkdtemp("/var/tmp/baton-");
    onTestFinished(() => rm(dir, { recursive: true }));
    const created = await gateway.createSandbox();
    for (const name of ["token", "public"])
      writeFileSync(join(dir, name), name === "token" ? created.sidecarToken : name);
    const own = await gateway.startSidecar({
      sandbox: created,
      args: ["--confine", "--token-file", join(dir, "token")],
    });
    expect((await sandboxOf({ gateway, sidecar: own }).processes.exec(`cat ${dir}/*`)).stdout).toBe("public");
  });

  it("a session takes prompts, resizes, and keeps its shell through Ctrl-C", async () => {
    const sleep = uniqueSleep();
    await using session = await sandbox.start({ harness: "cli-base" });
    using watched = await watch(session, { cols: 101, rows: 33 });
    await session.prompt(sleep.command);
    await expect.poll(sleep.running).toHaveLength(1);
    watched.connection.write("\x03");
    await expect.poll(sleep.running).toEqual([]);
    await session.prompt("stty size");
    await watched.shows("33 101");
  });

  it("Ctrl-C and a stop reach the program, which may handle them", async () => {
    const terminal = sandbox.terminal();
    const command =
      "trap 'echo caught' INT; trap 'echo > tidied; exit' HUP TERM; echo armed; while :; do sleep 0.05; done";
    using watched = await watch(terminal, { command });
    await watched.shows("armed");
    watched.connection.write("\x03");
    await watched.shows("caught");
    await terminal.delete();
    await watched.connection.ended();
    expect(existsSync(join(sidecar.workspace, "tidied"))).toBe(true);
  });

  it("a signal for a process reaches it", async () => {
    const sleep = uniqueSleep();
    const child = await sandbox.processes.spawn("sh", ["-c", `trap 'exit 9' TERM; ${sleep.command} & wait`]);
    await expect.poll(sleep.running).toHaveLength(1);
    await child.kill("SIGTERM");
    expect((await child.wait()).exitCode).toBe(9);
  });
});

describe("under an operator's wrapper", () => {
  it("a caller's variables reach the child and not the wrapper", async () => {
    await using dir = await tempDir();
    const wrapper = join(dir.path, "wrapper");
    writeFileSync(wrapper, '#!/bin/sh\nexport WRAPPER_SAW="[$GREETING]"\nexec "$@"\n', { mode: 0o755 });
    const sidecar = await gateway.startSidecar({ args: ["--confine-with", wrapper] });
    const sandbox = sandboxOf({ gateway, sidecar });
    const command = 'echo "$WRAPPER_SAW $GREETING"';
    const env = { GREETING: "it's $HOME" };
    expect((await sandbox.processes.exec(command, { env })).stdout).toBe("[] it's $HOME\n");
    expect(await printedBy(sandbox, command, { env })).toBe("[] it's $HOME\r\n");
  });

  it("that gives no TTY, resize is refused", async () => {
    const wrapper = JSON.stringify(["sh", "-c", '"$@" | cat', "sh"]);
    const sidecar = await gateway.startSidecar({ args: ["--confine-with", wrapper] });
    expect(sidecar.log()).toContain("confinement.no-tty");
    const terminal = await sandboxOf({ gateway, sidecar }).createTerminal();
    await expect(terminal.resize({ cols: 100, rows: 30 })).rejects.toMatchObject({ code: "UNSUPPORTED" });
  });

  it.each(["no-such-wrapper", "false"])("such as %s, which does not work, nothing starts", async (wrapper) => {
    const sidecar = await gateway.startSidecar({ args: ["--confine-with", wrapper] });
    const sandbox = sandboxOf({ gateway, sidecar });
    const refusal = { code: "UNSUPPORTED", message: expect.stringContaining("confinement is unavailable") };
    await expect(sandbox.processes.exec("touch escaped")).rejects.toMatchObject(refusal);
    await expect(sandbox.start({ harness: "cli-base", initialPrompt: "touch escaped" })).rejects.toMatchObject(refusal);
    expect((await okJson<Capabilities>(sidecar.fetch("/capabilities"))).interactiveAgent.start).toBe(false);
    expect(existsSync(join(sidecar.workspace, "escaped"))).toBe(false);
  });
});
