import type { Browser } from "playwright-core";
import { afterAll, beforeAll, expect, it } from "vitest";
import { consoleLink, faultsOf, focused, launchBrowser, press, says, shows, terminalText } from "../support/browser.ts";
import { type Stack, startStack } from "../support/stack.ts";
import { sandboxOf } from "../support/viewer.ts";

let stack: Stack;
let browser: Browser;
beforeAll(async () => {
  [stack, browser] = await Promise.all([startStack(), launchBrowser()]);
});
afterAll(() => Promise.all([browser.close(), stack[Symbol.asyncDispose]()]));

const linkTo = (more: Record<string, string> = {}): string =>
  consoleLink(stack.gateway, { sandbox: stack.sidecar.sandboxId, ...more });

it("opens baton up's link into a live shell, which a reload rejoins and a button restarts", async () => {
  await using page = await browser.newPage();
  const faults = faultsOf(page);
  await page.goto(linkTo());
  await shows(page, "$");
  expect(page.url()).not.toContain(stack.gateway.apiKey);
  await page.keyboard.type("kept=yes; printf '\\e[999;999H\\e[1J\\e[H'; echo before $((1 + 1))\n");
  await shows(page, "before 2");

  await page.reload();
  await shows(page, "before 2");
  await page.keyboard.type("echo kept $kept; printf '\\e[?2004h\\e[?1049h'; exit 3\n");
  await says(page, "exited with code 3");

  await page.getByRole("button", { name: "New shell" }).click();
  await says(page, "Live");
  await page.keyboard.type("echo kept [$kept]\n");
  await shows(page, "kept []");
  expect(await terminalText(page)).not.toContain("before");
  expect(faults).toEqual([]);
});

it("reports a click in the encoding that the program asked for before the page came", async () => {
  const command = String.raw`stty raw -echo; printf '\033[?1003h\033[?1006hclick me '; exec cat -v`;
  using _first = await sandboxOf(stack).terminal("mouse").attach({ command });
  await expect.poll(async () => (await sandboxOf(stack).terminal("mouse").screen()).modes.mouse).toBe(true);
  await using page = await browser.newPage();
  await page.goto(linkTo({ session: "mouse" }));
  await shows(page, "click me");
  await page.locator(".xterm-screen").click({ position: { x: 2, y: 2 } });
  await shows(page, "^[[<0;1;1M");
});

it("fits the shell to the window, both ways", async () => {
  await using page = await browser.newPage({ viewport: { width: 1200, height: 700 } });
  await page.goto(linkTo({ session: "fitted" }));
  await says(page, "Live");
  const terminal = sandboxOf(stack).terminal("fitted");
  const large = await terminal.info();
  await page.setViewportSize({ width: 500, height: 400 });
  await expect.poll(() => terminal.info()).toSatisfy(({ cols, rows }) => cols < large.cols / 2 && rows < large.rows);
  await page.setViewportSize({ width: 1200, height: 700 });
  // xterm rounds its whole width to a pixel, so the cell that it measures varies a little with the size that it had.
  await expect
    .poll(() => terminal.info())
    .toSatisfy(({ cols, rows }) => Math.abs(cols - large.cols) <= 1 && rows === large.rows);
});

it("opens a hand-over link, keeps control across a reload, and is cut off by takeBack", async () => {
  await using session = await sandboxOf(stack).start({ harness: "cli-base" });
  await using page = await browser.newPage({ viewport: { width: 390, height: 800 } });
  await page.goto((await session.handOver({ subject: "ada" })).url);
  await says(page, "nobody has control");
  expect(page.url()).not.toContain("grant");
  await page.getByRole("button", { name: "Take control" }).click();
  await says(page, "You have control");
  const { generation } = await session.terminal.info();

  await page.reload();
  await says(page, "You have control");
  await page.keyboard.type("echo mine $((1 + 1))\n");
  await shows(page, "mine 2");
  expect((await session.terminal.info()).generation).toBe(generation);

  await session.claim("<b>supervisor</b>");
  await says(page, "<b>supervisor</b> has control");
  await session.takeBack();
  await says(page, "Access was revoked");
});

it("asks again for a key that is refused", async () => {
  await using page = await browser.newPage();
  await page.goto(linkTo({ key: "wrong" }));
  await page.getByText("refused this key").waitFor();
  await page.getByLabel("API key").fill(stack.gateway.apiKey);
  await page.keyboard.press("Enter");
  await says(page, "Live");
});

it("can be left and stopped with the keyboard alone", async () => {
  await using page = await browser.newPage();
  await page.goto(linkTo({ session: "keyboard" }));
  await shows(page, "$");
  await page.getByText("Ctrl-Shift-Period leaves the terminal").waitFor();
  await page.keyboard.press("Control+Shift+Period");
  // Past the viewers to the menu, and down to its last item.
  for (const key of ["Tab", "Tab", "Enter", "Tab", "Tab", "Tab", "Tab", "Enter"]) await page.keyboard.press(key);
  await page.getByRole("dialog", { name: "Stop keyboard?" }).waitFor();
  expect(await focused(page)).toBe("Cancel");
  for (const key of ["Tab", "Enter"]) await page.keyboard.press(key);
  await says(page, "was stopped");
  await expect.poll(() => focused(page)).toBe("•••");
});

it("keeps the keyboard's place after a hand-back", async () => {
  await using session = await sandboxOf(stack).start({ harness: "cli-base" });
  await using page = await browser.newPage();
  await page.goto((await session.handOver()).url);
  await press(page, "Take control");
  await says(page, "You have control");
  // A guest has no other page to go to, so the way out leads to the viewers.
  expect(await page.getByRole("link").count()).toBe(0);
  for (const key of ["Control+Shift+Period", "Tab", "Enter"]) await page.keyboard.press(key);
  await says(page, "nobody has control");
  expect(await focused(page)).toBe("Take control");
});

it("copies the selection with Ctrl-Shift-C", async () => {
  await using page = await browser.newPage({ permissions: ["clipboard-read"] });
  await page.goto(linkTo({ session: "copied" }));
  await shows(page, "$");
  await page.keyboard.type("clear; echo word$((1 + 1))\n");
  await shows(page, "word2");
  await page.locator(".xterm-screen").dblclick({ position: { x: 10, y: 8 } });
  await page.keyboard.press("Control+Shift+C");
  await expect.poll(() => page.evaluate(() => navigator.clipboard.readText())).toBe("word2");
});

it("starts nothing from a link to a session that is gone", async () => {
  await using page = await browser.newPage();
  await page.goto(linkTo({ view: "recording", session: "gone" }));
  await page.getByRole("link", { name: "gone" }).click();
  await page.getByRole("button", { name: "Try again" }).waitFor();
  await expect(sandboxOf(stack).terminal("gone").info()).rejects.toMatchObject({ code: "NOT_FOUND" });
});

it("warns that a link to a loopback address opens nowhere else, and keeps nothing after signing out", async () => {
  await using session = await sandboxOf(stack).start({ harness: "cli-base" });
  await using page = await browser.newPage();
  await page.goto(linkTo({ session: session.id }));
  for (const name of ["Take control", "More", "Share…", "Create the link"]) await press(page, name);
  await page.getByText("Only this machine can reach").waitFor();
  await page.goto(await page.getByLabel("Link", { exact: true }).inputValue());
  await says(page, "Watching");
  await page.goto(consoleLink(stack.gateway));
  await press(page, "Sign out");
  expect(await page.evaluate(() => Object.keys(sessionStorage))).toEqual([]);
});
