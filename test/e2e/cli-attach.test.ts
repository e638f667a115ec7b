import { afterAll, beforeAll, expect, it } from "vitest";
import { openShare } from "../../src/client/index.ts";
import { LocalTerminal } from "../support/local-terminal.ts";
import { type Stack, startRelay, startStack } from "../support/stack.ts";
import { sandboxOf, view } from "../support/viewer.ts";

let stack: Stack;
beforeAll(async () => {
  stack = await startStack();
});
afterAll(() => stack[Symbol.asyncDispose]());

const PREFIX = "\x1d";

const run = (args: string[], via: { url: string } = stack.gateway): LocalTerminal =>
  new LocalTerminal(args, stack.sidecar.home, {
    BATON_GATEWAY: via.url,
    BATON_API_KEY: stack.gateway.apiKey,
    BATON_SANDBOX: stack.sidecar.sandboxId,
  });

it("relays keys raw, follows the window, and exits as the shell did", async () => {
  using local = run(["shell"]);
  await local.shows("$");
  local.type("stty size; sleep 600\r");
  await local.shows("30 100");
  local.resize(90, 20);
  local.type("\x03");
  await expect.poll(() => [local.type("stty size\r"), local.text()][1], { interval: 300 }).toContain("20 90");
  local.type("exit 7\r");
  await local.shows("ended 7 restored");
});

it("leaves a bare line feed alone, as full-screen programs need", async () => {
  using local = run(["shell", "--", "sh", "-c", String.raw`stty raw -echo; read x; printf 'ab\ncd'; cat`]);
  await expect.poll(async () => (await sandboxOf(stack).listTerminals()).some(({ viewers }) => viewers > 0)).toBe(true);
  local.type("\n");
  await local.shows("ab\n  cd");
});

const FULL_SCREEN = String.raw`printf '\033[?1049h\033[?1003h\033[?1006h\033[?2004h\033[?1h\033[?7l\033[2;9rdrawn'; stty raw; cat`;

it.each<[string, number, (local: LocalTerminal, id: string) => unknown]>([
  ["a detach", 0, (local) => local.type(`${PREFIX}d`)],
  ["a detach in the kitty keyboard's encoding", 0, (local) => local.type("\x1b[93;5u\x1b[93;5:3ud")],
  ["SIGTERM", 143, (local) => local.signal("SIGTERM")],
  ["SIGKILL", 137, (local) => local.signal("SIGKILL")],
  ["the process being stopped", 129, (_, id) => sandboxOf(stack).terminal(id).delete()],
])("gives the terminal back after %s", async (name, code, end) => {
  const id = name.replace(/\W/g, "-");
  using local = run(["shell", "--id", id, "--", "sh", "-c", FULL_SCREEN]);
  const pristine = local.xterm.modes;
  await local.shows("drawn");
  expect(local.xterm.modes.mouseTrackingMode).toBe("any");
  await end(local, id);
  await expect.poll(() => [local.xterm.buffer.active.type, local.xterm.modes]).toEqual(["normal", pristine]);
  await local.shows(`ended ${code} restored`);
  expect((await sandboxOf(stack).terminal(id).info()).isRunning).toBe(code !== 129);
});

it("watches someone else's session, takes control when asked, and gives it up on leaving", async () => {
  await using session = await sandboxOf(stack).start({ harness: "cli-base" });
  await session.claim("supervisor");
  using local = run(["attach", session.id]);
  await local.shows("Watching: supervisor has control");
  local.type("echo unheard\r");
  local.type(`${PREFIX}t`);
  local.type("echo heard $((1 + 1))\r");
  await local.shows("heard 2");
  await expect.poll(local.text).not.toContain("Watching");
  expect(local.text()).not.toContain("unheard");
  local.type(`${PREFIX}d`);
  await local.shows("ended 0 restored");
  await expect.poll(async () => (await session.terminal.info()).holder).toBeUndefined();
});

it("says that it is reconnecting, and then shows the screen as it was", async () => {
  await using relay = await startRelay(stack.gateway);
  using local = run(["shell"], relay);
  local.type("clear; echo top $((1 + 1))\r");
  await local.shows("top 2");
  relay.refuse();
  await local.shows("Reconnecting");
  relay.heal();
  await expect.poll(local.text).not.toContain("Reconnecting");
  await local.shows("top 2");
});

it("reports a refusal and gives the terminal back", async () => {
  using local = run(["attach", "nothing-here"]);
  await local.shows("ended 4 restored");
  expect(local.text()).toContain("NOT_FOUND");
});

it("ends the sharing with a command that ends before Enter, and shows what it printed", async () => {
  using local = run(["share", "--", "no-such-command"]);
  await local.shows("ended 127 restored");
  expect(local.text()).toMatch(/no-such-command: .*not found/);
});

it("ends the sharing at Ctrl-C, as a command that was interrupted", async () => {
  using local = run(["share", "--", "sleep", "600"]);
  await local.shows("Press Enter");
  local.signal("SIGINT");
  await local.shows("ended 130 restored");
});

it("shares a command of this machine by link, and leaves nothing behind", async () => {
  using local = run([
    "share",
    "--",
    "sh",
    "-c",
    'echo "key=[$BATON_API_KEY] $0"; read x; echo "got $x"; read x; exit 3',
    "it's $HOME",
  ]);
  local.resize(200, 60);
  await local.shows("Press Enter");
  expect(local.text()).toMatch(/█▀▀▀▀▀█|█ ▄▄▄▄▄ █/);
  expect(local.text()).toContain("can run any command on this machine");
  const url = local.text().match(/http\S+#grant=\S+/)?.[0] ?? "";
  const { terminal, sandboxId } = await openShare(url);
  using guest = await view(terminal, { take: true });
  await expect.poll(guest.text).toContain("key=[] it's $HOME");
  guest.connection.write("hello\r");
  local.type("\r");
  await local.shows("got hello");
  guest.connection.write("\r");
  await local.shows("ended 3 restored");
  expect((await stack.gateway.fetch(`/v1/sandboxes/${sandboxId}`)).status).toBe(404);
});
