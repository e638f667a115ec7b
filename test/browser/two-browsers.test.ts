import { appendFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Page } from "playwright-core";
import { expect, it } from "vitest";
import {
  consoleLink,
  DESKTOP,
  faultsOf,
  launchBrowser,
  PHONE,
  press,
  says,
  shows,
  terminalText,
} from "../support/browser.ts";
import { startRelay, startStack } from "../support/stack.ts";

/** As a person would on that device: into the prompt box where there is one, and otherwise into the terminal. */
async function run(page: Page, command: string): Promise<void> {
  const box = page.getByLabel("Prompt");
  await ((await box.isVisible()) ? box : page.locator(".screen")).click();
  await page.keyboard.type(`${command}\n`);
}

async function shareLink(owner: Page, access: string, name: string): Promise<string> {
  await press(owner, "More");
  await press(owner, "Share…");
  await owner.getByLabel("They can").selectOption(access);
  await owner.getByLabel("Their name").fill(name);
  await press(owner, "Create the link");
  const link = await owner.getByLabel("Link", { exact: true }).inputValue();
  await press(owner, "Close");
  return link;
}

it.each([
  ["a desktop", "a phone", DESKTOP, PHONE],
  ["a phone", "a desktop", PHONE, DESKTOP],
])("takes an owner at %s and a guest at %s from start to revocation", async (_, __, ownerDevice, guestDevice) => {
  await using stack = await startStack();
  await using guestNetwork = await startRelay(stack.gateway);
  await using ownerBrowser = await launchBrowser();
  await using guestBrowser = await launchBrowser();
  const [owner, guest] = [await ownerBrowser.newPage(ownerDevice), await guestBrowser.newPage(guestDevice)];
  const faults = [faultsOf(owner), faultsOf(guest)];
  const open = (link: string): Promise<unknown> => guest.goto(link.replace(stack.gateway.url, guestNetwork.url));

  // Start. The shell is held back, so that the claim arrives before the first prompt is typed.
  appendFileSync(join(stack.sidecar.home, ".bash_profile"), "until [ -e claimed ]; do sleep 0.05; done\n");
  await owner.goto(consoleLink(stack.gateway));
  await press(owner, "Start an agent");
  await owner.getByLabel("First prompt").fill("echo started $((1 + 1))");
  await owner.getByLabel("Session name").fill("pair");
  await press(owner, "Start");
  await says(owner, "You have control");
  writeFileSync(join(stack.sidecar.workspace, "claimed"), "");
  await shows(owner, "started 2");

  // Watch.
  await open(await shareLink(owner, "Watch", "wes"));
  await says(guest, "console has control");
  await run(owner, "echo watched $((1 + 2))");
  await shows(guest, "watched 3");
  expect(await guest.getByRole("button", { name: /Take control|More/ }).count()).toBe(0);
  await press(owner, "2 viewers");
  await owner.getByRole("listitem").filter({ hasText: "wes watching" }).click();

  // Takeover.
  await open(await shareLink(owner, "Take control", "ada"));
  await press(guest, "Take control");
  await says(owner, "ada has control");
  await owner.locator(".screen").click();
  await owner.keyboard.type("echo unheard\n");
  await run(guest, "echo taken $((1 + 3))");
  await shows(owner, "taken 4");

  // Reload.
  await Promise.all([guest.reload(), owner.reload()]);
  await Promise.all([says(guest, "You have control"), says(owner, "ada has control"), shows(guest, "taken 4")]);

  // Offline, while the process goes on printing.
  await run(guest, "echo wait $((0)); until [ -e go ]; do sleep 0.05; done; echo missed $((1 + 4))");
  await shows(guest, "wait 0");
  guestNetwork.refuse();
  await says(guest, "Reconnecting");
  await stack.sidecar.fetch("/files/write", { json: { path: "go", content: "" } });
  await shows(owner, "missed 5");
  guestNetwork.heal();
  await says(guest, "You have control");
  await expect.poll(async () => (await terminalText(guest)) === (await terminalText(owner))).toBe(true);
  expect((await terminalText(guest)).match(/^missed 5/gm)).toHaveLength(1);
  expect(await terminalText(owner)).not.toContain("unheard");

  // Revocation.
  await press(owner, "More");
  await press(owner, "Share…");
  await owner
    .getByRole("listitem")
    .filter({ hasText: "ada can control" })
    .getByRole("button", { name: "Revoke" })
    .click();
  await says(guest, "Access was revoked");
  await guest.reload();
  await guest.getByText("This link no longer works").waitFor();
  await press(owner, "Close");
  await says(owner, "nobody has control");
  await press(owner, "Take control");
  await says(owner, "You have control");
  await run(owner, "echo back $((1 + 5))");
  await shows(owner, "back 6");
  expect(faults.flat()).toEqual([]);
});
