import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Browser } from "playwright-core";
import { afterAll, beforeAll, expect, it } from "vitest";
import { Baton } from "../../src/client/index.ts";
import { consoleLink, faultsOf, launchBrowser, press, says } from "../support/browser.ts";
import { type RunStack, startRunStack } from "../support/runs.ts";
import { CLI, cleanEnv, Program, startGateway, startRelay, tempDir } from "../support/stack.ts";

let stack: RunStack;
let browser: Browser;
beforeAll(async () => {
  [stack, browser] = await Promise.all([startRunStack(), launchBrowser()]);
});
afterAll(() => Promise.all([browser.close(), stack[Symbol.asyncDispose]()]));

const MARKUP = "<img src=x onerror=alert(1)>";

it("enrols a machine with one copied command, follows it going offline, and removes it", async () => {
  await using gateway = await startGateway();
  await using home = await tempDir();
  await using page = await browser.newPage({ permissions: ["clipboard-read", "clipboard-write"] });
  const faults = faultsOf(page);
  const origins = new Set<string>();
  page.on("request", (request) => origins.add(new URL(request.url()).origin));
  await page.goto(consoleLink(gateway));
  await page.getByText("No sandboxes yet").waitFor();
  await press(page, "Add a sandbox");
  await page.getByLabel("Name").fill(MARKUP);
  await page.keyboard.press("Enter");
  await press(page, "Copy");
  await page.getByRole("button", { name: "Copied" }).waitFor();
  const command = await page.evaluate(() => navigator.clipboard.readText());
  const script = `baton() { exec '${CLI}' "$@"; }; mkdir work; cd work; ${command}`;
  await using sidecar = new Program("/bin/bash", ["-c", script], { env: cleanEnv(home.path), cwd: home.path });
  await says(page, "Linked");
  await page.keyboard.press("Escape");

  const card = page.getByRole("article", { name: MARKUP });
  await card.getByRole("link", { name: "Open a shell" }).click();
  await says(page, "Live");
  await page.goBack();
  await card.getByText("Running").waitFor();
  await sidecar.kill("SIGTERM");
  await card.getByText("Offline").waitFor();
  await card.getByText("1 ended session").waitFor();
  expect(await page.locator("img").count()).toBe(0);
  await press(page, "Remove");
  await press(page, "Remove the sandbox");
  await page.getByText("No sandboxes yet").waitFor();
  expect([faults, [...origins]]).toEqual([[], [gateway.url]]);
});

it("puts a session that needs a person first, for as long as it does", async () => {
  await using page = await browser.newPage();
  await page.goto(consoleLink(stack.gateway));
  await page.getByText("Online").waitFor();
  const initialPrompt = `sh -c 'printf "Delete ${MARKUP}? [y/N] "; read x'`;
  await using session = await stack.sandbox.start({ harness: "cli-base", initialPrompt });
  const first = page.locator("main section").first();
  await first.getByText(`Delete ${MARKUP}? [y/N]`).waitFor();
  expect([await first.getAttribute("aria-label"), await page.title()]).toEqual([
    "Needs a person",
    "(1) Sessions · Baton",
  ]);
  await session.send({ text: "n" });
  await page.getByText("Needs a person").waitFor({ state: "detached" });
  await page.getByRole("link", { name: session.id }).getByText("Idle").waitFor();
});

it("lets a guarded input through once it is approved, and not if it is denied", async () => {
  const { id } = await stack.sandbox.createTerminal();
  const { token } = await stack.sandbox.mintToken({ sessionId: id, guard: true, subject: "model" });
  const guarded = new Baton({ url: stack.gateway.url, token }).sandbox(stack.sandbox.id).terminal(id);
  const refusal = { code: "APPROVAL_REQUIRED" };
  await expect(guarded.send({ text: "touch approved" })).rejects.toMatchObject(refusal);
  await using page = await browser.newPage();
  await page.goto(consoleLink(stack.gateway));
  await page.getByText("touch approved").waitFor();
  await press(page, "Approve once");
  await page.getByText("touch approved").waitFor({ state: "detached" });
  expect((await guarded.send({ text: "touch approved" })).status).toBe("accepted");

  await expect(guarded.send({ text: "touch denied" })).rejects.toMatchObject(refusal);
  await page.getByText("touch denied").waitFor();
  await press(page, "Deny");
  await page.getByText("touch denied").waitFor({ state: "detached" });
  await expect(guarded.send({ text: "touch denied" })).rejects.toMatchObject({ status: 403 });
});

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

it("follows the event log live, and filters it", async () => {
  await using page = await browser.newPage();
  await page.goto(consoleLink(stack.gateway, { view: "events" }));
  await page.getByRole("cell", { name: "sandbox.created" }).waitFor();
  await page.getByLabel("Sandbox").selectOption(stack.sandbox.id);
  await page.getByText("Choose a sandbox").waitFor({ state: "detached" });
  await stack.sandbox.mintToken({ sessionId: "logged", subject: MARKUP });
  await page.getByLabel("Filter").fill("onerror");
  await expect
    .poll(() => page.locator("tbody tr").allInnerTexts())
    .toEqual([expect.stringMatching(/token\.minted.*<img src=x/s)]);
});

it("plays a recording, and says when there is none", async () => {
  const [recorded, unrecorded] = [
    await stack.sandbox.createTerminal({ record: true }),
    await stack.sandbox.createTerminal(),
  ];
  await recorded.send({ text: "echo played $((1 + 1)); exit", until: "played 2" });
  await using page = await browser.newPage();
  const faults = faultsOf(page);
  const address = { view: "recording", sandbox: stack.sandbox.id };
  await page.goto(consoleLink(stack.gateway, { ...address, session: recorded.id }));
  await expect.poll(() => page.locator(".player").innerText()).toMatch(/played\s2/);
  await page.goto(consoleLink(stack.gateway, { ...address, session: unrecorded.id }));
  await page.getByText("was not recorded").waitFor();
  expect(faults).toEqual([]);
});

it("says when it has lost the gateway, catches up afterwards, and signs out when its key is revoked", async () => {
  await using network = await startRelay(stack.gateway);
  const { fleet } = new Baton({ url: stack.gateway.url, apiKey: stack.gateway.apiKey });
  const { id, apiKey } = await fleet.createKey("console");
  await using page = await browser.newPage();
  await page.goto(consoleLink({ url: network.url, apiKey }));
  await page.getByText("Online").waitFor();
  network.refuse();
  await page.getByText("cannot be reached").waitFor();
  await using _session = await stack.sandbox.start({ harness: "cli-base", sessionId: "meanwhile" });
  network.heal();
  await page.getByRole("link", { name: "meanwhile" }).waitFor();
  expect(await page.getByText("cannot be reached").count()).toBe(0);
  await fleet.revokeKey(id);
  await page.getByRole("heading", { name: "Sign in" }).waitFor();
});
