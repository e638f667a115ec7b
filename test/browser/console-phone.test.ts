import type { Browser, Page } from "playwright-core";
import { afterAll, beforeAll, expect, it } from "vitest";
import { inView, launchBrowser, PHONE, press, says, shows, terminalText } from "../support/browser.ts";
import { fakeTui } from "../support/fake-tui.ts";
import { type Stack, startStack } from "../support/stack.ts";
import { sandboxOf } from "../support/viewer.ts";

let stack: Stack;
let browser: Browser;
beforeAll(async () => {
  [stack, browser] = await Promise.all([startStack(), launchBrowser()]);
});
afterAll(() => Promise.all([browser.close(), stack[Symbol.asyncDispose]()]));

async function drag(page: Page, fromY: number, toY: number): Promise<void> {
  const finger = await page.context().newCDPSession(page);
  await finger.send("Input.dispatchTouchEvent", { type: "touchStart", touchPoints: [{ x: 150, y: fromY }] });
  for (let step = 1; step <= 10; step++) {
    const y = fromY + ((toY - fromY) * step) / 10;
    await finger.send("Input.dispatchTouchEvent", { type: "touchMove", touchPoints: [{ x: 150, y }] });
  }
  await finger.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [] });
}

const row = (page: Page, text: RegExp): Promise<boolean> =>
  inView(page.locator(".xterm-rows > div").filter({ hasText: text }));

it("sends a word once, as a phone's keyboard corrected it, and has the keys that the phone lacks", async () => {
  const tui = fakeTui(stack.sidecar.home);
  await using session = await sandboxOf(stack).start({ harness: "cli-base", initialPrompt: tui.command });
  await expect.poll(() => tui.entries("ready")).toHaveLength(1);
  await using page = await browser.newPage(PHONE);
  await page.goto((await session.handOver()).url);
  await press(page, "Take control");
  await says(page, "You have control");

  await page.getByLabel("Prompt").tap();
  const keyboard = await page.context().newCDPSession(page);
  for (const text of ["t", "te", "teh"]) {
    await keyboard.send("Input.imeSetComposition", { text, selectionStart: text.length, selectionEnd: text.length });
  }
  expect(await page.getByLabel("Prompt").inputValue()).toBe("teh");
  await keyboard.send("Input.insertText", { text: "the" });
  await page.getByRole("button", { name: "Send" }).tap();
  await expect.poll(tui.submissions).toEqual(["the"]);
  await expect.poll(() => page.getByLabel("Prompt").inputValue()).toBe("");

  for (const name of ["Tab", "Up", "Esc", "Ctrl", "Ctrl-R"])
    await page.getByRole("button", { name, exact: true }).tap();
  await expect.poll(tui.received).toBe("\x1b[200~the\x1b[201~\r\t\x1b[A\x1b\x12");
});

it("shows the question at the foot of a tall terminal, and lets a finger go back from it", async () => {
  await using session = await sandboxOf(stack).start({ harness: "cli-base", cols: 140, rows: 60 });
  await session.send({ text: "seq 200; read -p 'Delete? '", until: "^Delete" });
  await using page = await browser.newPage(PHONE);
  await page.goto((await session.terminal.share({ access: "watch" })).url);
  await expect.poll(() => row(page, /^Delete\?/)).toBe(true);
  await page.setViewportSize({ width: 390, height: 400 });
  await expect.poll(() => row(page, /^Delete\?/)).toBe(true);
  await page.setViewportSize({ width: 390, height: 720 });
  await expect.poll(() => row(page, /^170\s*$/)).toBe(true);

  // Up to the top of the screen, and on into the scrollback.
  await drag(page, 100, 600);
  await drag(page, 100, 600);
  await expect.poll(() => row(page, /^130\s*$/)).toBe(true);
  await drag(page, 650, 100);
  await drag(page, 650, 100);
  await expect.poll(() => row(page, /^Delete\?/)).toBe(true);

  await session.send({ text: "n" });
  await session.send({ text: "clear; echo top$((1 + 1))" });
  await expect.poll(() => row(page, /^top2/)).toBe(true);
});

it("gives a drag to a full-screen program, as it would a wheel", async () => {
  await using session = await sandboxOf(stack).start({ harness: "cli-base" });
  await session.send({ text: String.raw`stty raw -echo; printf '\033[?1049hfull%s ' 1; cat -v`, until: "full1" });
  await using page = await browser.newPage(PHONE);
  await page.goto((await session.handOver()).url);
  await press(page, "Take control");
  await says(page, "You have control");
  await shows(page, "full1");
  await drag(page, 200, 400);
  await expect.poll(() => terminalText(page)).toContain("^[[A^[[A");
});

it("grows the prompt box to show what will be sent", async () => {
  await using session = await sandboxOf(stack).start({ harness: "cli-base" });
  await using page = await browser.newPage(PHONE);
  await page.goto((await session.handOver()).url);
  const box = page.getByLabel("Prompt");
  await box.fill("Keep the folder.\nMove it to the attic.\nThen tell me.");
  expect(await box.evaluate(({ scrollHeight, clientHeight }) => scrollHeight - clientHeight)).toBe(0);
});
