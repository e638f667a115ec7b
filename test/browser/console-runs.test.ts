import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Browser, Page } from "playwright-core";
import { afterAll, beforeAll, expect, it } from "vitest";
import { consoleLink, faultsOf, inView, launchBrowser, press } from "../support/browser.ts";
import { type RunStack, startRunStack } from "../support/runs.ts";

let stack: RunStack;
let browser: Browser;
beforeAll(async () => {
  [stack, browser] = await Promise.all([startRunStack(), launchBrowser()]);
});
afterAll(() => Promise.all([browser.close(), stack[Symbol.asyncDispose]()]));

const MARKUP = "<img src=x onerror=alert(1)>";

const linkTo = (session: string): string =>
  consoleLink(stack.gateway, { view: "run", sandbox: stack.sandbox.id, session });

it("runs an agent headless: its steps, its question, a next prompt and a cancel", async () => {
  await using page = await browser.newPage();
  const faults = faultsOf(page);
  await page.goto(consoleLink(stack.gateway));
  await press(page, "Start an agent");
  await page.getByLabel("Headless").check();
  await page.getByRole("combobox").selectOption("acp");
  await page.getByLabel("Prompt").fill(`think pondering\ntool 3\ncount 1 3\nask rm -r \u202edliub\nsay ${MARKUP}`);
  await press(page, "Start");
  await page.locator(".reasoning", { hasText: "pondering" }).waitFor();
  await page.getByText("Read a file").waitFor();
  await page.getByRole("region", { name: "Question" }).getByText("rm -r \\u202edliub", { exact: true }).waitFor();

  await page.getByRole("link", { name: "Sessions" }).click();
  await page.getByRole("link", { name: "Answer" }).click();
  await press(page, "Allow once");
  await page.getByText("Done").waitFor();
  await expect.poll(() => page.locator("p.text").allTextContents()).toEqual([`1\n2\n3\nyes${MARKUP}`]);
  expect(readFileSync(join(stack.sidecar.workspace, "answers"), "utf8")).toBe("yes\n");

  await page.getByLabel("Next prompt").fill("wait never");
  await press(page, "Send");
  await press(page, "Cancel");
  await page.getByText("Cancelled").waitFor();
  expect(faults).toEqual([]);
});

it("keeps the end of a long run in view, unless the person has scrolled back", async () => {
  const script = "count 1 100\nask first\ncount 1 100\nwait read\ncount 1 100\nsay the end";
  await stack.runs.dispatch(script, { harness: "acp", sessionId: "long" });
  await using page = await browser.newPage();
  await page.goto(linkTo("long"));
  await page.locator("p.text", { hasText: "100" }).waitFor();
  await expect.poll(() => inView(page.getByRole("button", { name: "Allow once" }))).toBe(true);
  await press(page, "Allow once");
  await page.locator("p.text", { hasText: /yes1\s.*100/s }).waitFor();
  await page.getByRole("heading", { name: "long" }).scrollIntoViewIfNeeded();
  stack.release("read");
  await page.locator("p.text", { hasText: "the end" }).waitFor();
  expect(await inView(page.getByRole("heading", { name: "long" }))).toBe(true);
});

/** Headless Chromium holds every tab to be visible. */
const setHidden = (page: Page, hidden: boolean): Promise<unknown> =>
  page.evaluate((value) => {
    Object.defineProperty(document, "hidden", { value, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
  }, hidden);

it("follows runs in more tabs than the browser has connections, and catches up in each", async () => {
  await stack.runs.dispatch("say before\nwait tabs\nsay after", { harness: "acp", sessionId: "tabs" });
  await using context = await browser.newContext();
  for (let opened = 0; opened < 5; opened++) {
    const tab = await context.newPage();
    await tab.goto(linkTo("tabs"));
    await tab.locator("p.text", { hasText: "before" }).waitFor();
    await setHidden(tab, true);
  }
  stack.release("tabs");
  for (const tab of context.pages()) {
    await setHidden(tab, false);
    await tab.getByText("Done").waitFor();
    await expect.poll(() => tab.locator("p.text").allTextContents()).toEqual(["beforeafter"]);
    await setHidden(tab, true);
  }
});
