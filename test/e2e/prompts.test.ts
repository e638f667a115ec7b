import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { Baton, type Sandbox, type Session } from "../../src/client/index.ts";
import { operationDigest } from "../../src/protocol/interactive.ts";
import { FAKE_TUI, type FakeTui, fakeTui } from "../support/fake-tui.ts";
import { installed } from "../support/installed.ts";
import { PROMPT, type Stack, SYSTEM_NODE, startStack } from "../support/stack.ts";

let stack: Stack;
let sandbox: Sandbox;

// The fake TUI is also the harness `pi`, whose screen the sidecar can read, and a Claude Code whose screen it
// cannot. The profile's model carries its flags.
const CONFIG = `version = 1
[harness.pi]
executable = "/bin/sh"
versionArgs = []
args = ["-c", 'eval "exec $FAKE_TUI"']
model.env = { FAKE_TUI = "{value}" }
screen = { input = '^>( |$)', working = 'esc to interrupt\\)$' }
[harness.claude-code]
executable = "/bin/sh"
versionArgs = []
args = ["-c", 'eval "exec $FAKE_TUI"']
model.env = { FAKE_TUI = "{value}" }`;

beforeAll(async () => {
  stack = await startStack();
  writeFileSync(join(stack.sidecar.stateDir, "sidecar.toml"), CONFIG);
  await stack.sidecar.restart();
  sandbox = new Baton({ url: stack.gateway.url, apiKey: stack.gateway.apiKey }).sandbox(stack.sidecar.sandboxId);
});
afterAll(() => stack[Symbol.asyncDispose]());

const refusal = (words: string): object => ({ code: "NOT_ACCEPTING_INPUT", message: expect.stringContaining(words) });
const shell = (initialPrompt?: string): Promise<Session> => sandbox.start({ harness: "cli-base", initialPrompt });
const scratchFile = (): string => {
  const path = join(stack.sidecar.workspace, crypto.randomUUID());
  writeFileSync(path, "");
  return path;
};
const contentOf = (path: string) => (): string => readFileSync(path, "utf8");

/** Types as a person would, and lets go. Waits until the output holds `shows`. */
async function typeAs(session: Session, keys: string, shows = ""): Promise<void> {
  const output: Uint8Array[] = [];
  await session.claim("person");
  const connection = await session.attach({ onOutput: (bytes) => void output.push(bytes) });
  connection.write(keys);
  await connection.flush();
  await expect.poll(() => Buffer.concat(output).toString()).toContain(shows);
  connection.close();
  await session.claim("api");
}

describe.each(["cli-base", "pi", "claude-code"] as const)("a TUI under %s", (harness) => {
  async function start(...flags: string[]): Promise<{ session: Session; tui: FakeTui } & AsyncDisposable> {
    const tui = fakeTui(stack.sidecar.workspace, ...flags);
    const session = await (harness !== "cli-base"
      ? sandbox.start({ harness, profile: { model: { default: tui.command } } })
      : shell(tui.command));
    return { session, tui, [Symbol.asyncDispose]: () => session[Symbol.asyncDispose]() };
  }

  it("gets 16,000 characters over 200 lines as one submission, though it reads slowly", async () => {
    await using started = await start("--read-every-ms", "100");
    const text = Array.from({ length: 200 }, (_, line) => `${line} ü `.padEnd(79, "x")).join("\n");
    await started.session.prompt(`${text}.`);
    await expect.poll(started.tui.submissions).toEqual([`${text}.`]);
  });

  it.each([
    ...(process.platform === "linux" ? ["--paste-computes-ms"] : []),
    ...(harness === "pi" ? ["--paste-waits-ms"] : []),
  ])("gets Enter only once it has taken in a paste that it has read (%s)", async (flag) => {
    await using started = await start(flag, "1500");
    await started.session.prompt("one\ntwo");
    await expect.poll(started.tui.submissions).toEqual(["one\ntwo"]);
  });

  it("gets a prompt that was sent while it still discarded input", async () => {
    await using started = await start("--startup-ms", "3000");
    await started.session.prompt("one\r\ntwo");
    await expect.poll(started.tui.submissions).toEqual(["one\ntwo"]);
  });

  it("gets a prompt that was sent while half a warning looked like its own prompt", async () => {
    await using started = await start("--warning-ms", "1500", "--startup-ms", "100");
    await started.session.prompt("one\ntwo");
    await expect.poll(started.tui.submissions).toEqual(["one\ntwo"]);
  });

  it("gets no byte while it asks a question, and takes the same operation once that is answered", async () => {
    await using started = await start("--dialog");
    const { session, tui } = started;
    const send = (): Promise<unknown> => session.prompt("yes, go on", { operationId: "first" });
    await expect(send()).rejects.toMatchObject(refusal("Do you trust the files in this folder?"));
    expect(await session.waitFor(["blocked"])).toMatchObject({ question: expect.stringContaining("Do you trust") });
    expect(tui.received()).toBe("");
    await typeAs(session, "y", "> ");
    await send();
    await expect.poll(tui.submissions).toEqual(["yes, go on"]);
  });

  it("gets no Enter if a question comes up during the paste", async () => {
    await using started = await start("--dialog-after-paste");
    const { ref, control, http } = started.session;
    const fields = { operationId: "interrupted", ref, control, prompt: "hello" };
    const json = { ...fields, requestDigest: operationDigest("prompt", fields) };
    expect(await http.data("POST", "/prompt", { json })).toMatchObject({
      status: "unknown",
      message: expect.stringContaining("Do you trust"),
    });
    expect(started.tui.received()).toBe("\x1b[200~hello\x1b[201~");
  });

  it("gets a retried prompt once, though it draws nothing for 8 s", async () => {
    await using started = await start("--silent-ms", "8000");
    const { session, tui } = started;
    const send = (): Promise<{ status: string }> => session.prompt("once", { operationId: "retried" });
    await Promise.all([send(), send()]);
    expect(await send()).toMatchObject({ status: "replayed" });
    await session.prompt("next");
    await expect.poll(tui.submissions).toEqual(["once", "next"]);
  });

  it("never gets a prompt joined to a draft, which can be cleared", async () => {
    await using started = await start();
    const { session, tui } = started;
    await expect.poll(() => tui.entries("ready")).toHaveLength(1);
    await typeAs(session, "do not del");
    await expect(session.prompt("continue")).rejects.toMatchObject(refusal("draft"));
    await session.clearDraft();
    await session.prompt("continue");
    await expect.poll(tui.submissions).toEqual(["continue"]);
  });

  it("gets nothing of a prompt that would end its own paste", async () => {
    await using started = await start();
    const { session, tui } = started;
    for (const text of ["one\x1b[201~\rtwo", "one\x9b201~\rtwo", "one\x03"]) {
      await expect(session.prompt(text)).rejects.toMatchObject(refusal("control character"));
    }
    await session.prompt("Shall I go on? (y/n)");
    await expect.poll(tui.submissions).toEqual(["Shall I go on? (y/n)"]);
  });

  it.runIf(harness === "pi")("is working from the moment of a prompt until its turn ends", async () => {
    await using started = await start("--work-ms", "4000");
    const { session } = started;
    await session.waitFor(["idle"]);
    await session.prompt("work");
    expect(await session.agent()).toEqual({ state: "working" });
    expect(await session.waitFor()).toEqual({ state: "idle" });
  });

  it.runIf(harness === "pi")("is not idle between emptying its box and starting work", async () => {
    await using started = await start("--silent-ms", "400", "--blank-ms", "700", "--work-ms", "500");
    const { session } = started;
    await session.prompt("work");
    expect(await session.waitFor()).toEqual({ state: "idle" });
    expect((await session.terminal.screen()).lines).toContain("Done.");
  });

  it.runIf(harness !== "pi")("has an unknown state", async () => {
    await using started = await start();
    await started.session.prompt("hello");
    expect(await started.session.waitFor(["unknown", "idle"])).toEqual({ state: "unknown" });
  });
});

describe("a shell", () => {
  it("runs its first prompt before a later one, whoever holds the claim by then", async () => {
    const file = scratchFile();
    await using session = await shell(`echo first >> ${file}`);
    await session.claim("other");
    for (const index of [1, 2, 3]) await session.prompt(`echo ${index} >> ${file}`);
    await session.prompt(`cat >> ${file} <<'END'\r\n\t日本語\r\nEND\r\n`);
    await expect.poll(contentOf(file)).toBe("first\n1\n2\n3\n\t日本語\n");
  });

  it("passes prompts to cat as plain lines, and refuses one that the kernel would cut", async () => {
    const file = scratchFile();
    await using session = await shell(`cat > ${file}`);
    await session.prompt("one\ntwo\n");
    await expect(session.prompt("x".repeat(5000))).rejects.toMatchObject(refusal("cuts at"));
    await expect(session.prompt("é".repeat(2500))).rejects.toMatchObject(refusal("5000"));
    await session.prompt("y".repeat(1000));
    await expect.poll(contentOf(file)).toBe(`one\ntwo\n${"y".repeat(1000)}\n`);
  });

  it("takes a 5,000-character line at its own prompt", async () => {
    const file = scratchFile();
    await using session = await shell();
    await session.prompt(`echo ${"x".repeat(5000)} > ${file}`);
    await expect.poll(contentOf(file)).toBe(`${"x".repeat(5000)}\n`);
  });

  it.runIf(installed("python3")).each([
    [SYSTEM_NODE, (file: string) => `fs.appendFileSync("${file}", String(6 * 7))`],
    ["python3", (file: string) => `open("${file}", "a").write(str(6 * 7))`],
    ["sh", (file: string) => `printf $((6 * 7)) >> ${file}`],
  ])("passes prompts to %s", async (repl, line) => {
    const file = scratchFile();
    await using session = await shell(repl);
    await session.prompt(line(file));
    await session.prompt(line(file));
    await expect.poll(contentOf(file)).toBe("4242");
  });

  it("passes prompts to a program whose read the kernel does not show", async () => {
    const file = scratchFile();
    await using session = await shell(`sh -c 'printf "name: "; head -n 2 > ${file}; true'`);
    await session.prompt("one");
    await session.prompt("two");
    await expect.poll(contentOf(file)).toBe("one\ntwo\n");
  });

  it("is idle, and takes prompts, at a line editor that takes no pastes", async () => {
    const file = scratchFile();
    await using session = await shell("bind 'set enable-bracketed-paste off'");
    for (const word of ["one", "two"]) {
      expect(await session.waitFor()).toEqual({ state: "idle" });
      await session.prompt(`/bin/echo ${word} >> ${file}`);
    }
    await expect.poll(contentOf(file)).toBe("one\ntwo\n");
  });

  it("is working while a command runs, and takes a prompt typed ahead of it", async () => {
    const [file, gate] = [scratchFile(), scratchFile()];
    await using session = await shell(`sh -c 'until test -s ${gate}; do sleep 0.1; done'`);
    await session.prompt(`echo ahead > ${file}`);
    expect(await session.agent()).toEqual({ state: "working" });
    writeFileSync(gate, "open");
    expect(await session.waitFor()).toEqual({ state: "idle" });
    await expect.poll(contentOf(file)).toBe("ahead\n");
  });

  it.each([
    ["text", "echo do not del"],
    ["a recalled command", "\x1b[A"],
    ["text with the cursor moved", "echo do not del\x1b[D\x1b[D"],
  ])("never joins a prompt to %s", async (_, keys) => {
    const file = scratchFile();
    await using session = await shell("echo earlier");
    await session.waitFor(["idle"]);
    await typeAs(session, keys);
    await expect(session.prompt("true")).rejects.toMatchObject(refusal("draft"));
    await session.clearDraft();
    await session.prompt(`printf alone > ${file}`);
    await expect.poll(contentOf(file)).toBe("alone");
  });

  it("never joins a prompt to text that was sent without Enter", async () => {
    await using session = await shell();
    await session.send({ text: "echo do not del", submit: false });
    await expect(session.prompt("true")).rejects.toMatchObject(refusal("draft"));
  });

  it.runIf(installed("less")).each([
    ["erased", undefined, "oops\x7f\x7f\x7f\x7f"],
    ["used up by a pager", "seq 100 | less", "q"],
    ["reports from the terminal", undefined, "\x1b[I\x1b[O"],
  ])("sees no draft in keys that were %s", async (_, command, keys) => {
    const file = scratchFile();
    await using session = await shell(command);
    await typeAs(session, "", command ? "23" : PROMPT);
    await typeAs(session, keys);
    await session.waitFor(["idle"]);
    await session.prompt(`printf alone > ${file}`);
    await expect.poll(contentOf(file)).toBe("alone");
  });

  it("stops being blocked as soon as its question is answered", async () => {
    await using session = await shell("read -s -p 'Go on? [y/N] '; sleep 1");
    await session.waitFor(["blocked"]);
    await session.send({ text: "y", submit: true, quietMs: 0 });
    expect(await session.waitFor()).toEqual({ state: "idle" });
  });

  it.each([
    ["at once", ""],
    ["after a long silence", "sleep 6\n"],
    ["after half a line", "printf 'Looking for updates: '; sleep 1.5; echo one\n"],
  ])("keeps its first prompt until a question that its start-up files ask %s is answered", async (_, delay) => {
    const file = scratchFile();
    const startup = join(stack.sidecar.home, ".bash_profile");
    const original = readFileSync(startup, "utf8");
    writeFileSync(startup, `${original}${delay}read -p 'Update now? [Y/n] ' answer\n`);
    await using session = await shell(`echo "$answer" > ${file}`);
    await session.waitFor().finally(() => writeFileSync(startup, original));
    expect(await session.agent()).toMatchObject({ state: "blocked" });
    await typeAs(session, "n\r", "n\r\n");
    await expect.poll(contentOf(file)).toBe("n\n");
  });
});

it.runIf(installed("bwrap"))("prompts reach a shell and a TUI that are confined", async () => {
  await using sidecar = await stack.gateway.startSidecar({ args: ["--confine"] });
  const confined = new Baton({ url: stack.gateway.url, apiKey: stack.gateway.apiKey }).sandbox(sidecar.sandboxId);
  const tui = fakeTui(sidecar.workspace);
  copyFileSync(FAKE_TUI, join(sidecar.workspace, "tui.mjs"));
  await using session = await confined.start({ harness: "cli-base", initialPrompt: "head -n 1 > line" });
  await session.prompt("one");
  await session.waitFor(["idle"]);
  await session.prompt(`${SYSTEM_NODE} tui.mjs --log ${tui.logPath} --startup-ms 1000`);
  await session.prompt("two\nthree");
  await expect.poll(tui.submissions).toEqual(["two\nthree"]);
  expect(readFileSync(join(sidecar.workspace, "line"), "utf8")).toBe("one\n");
});
