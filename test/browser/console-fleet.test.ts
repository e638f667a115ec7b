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
  await card.getByRole("heading").getByText("Offline").waitFor();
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

it("follows the event log live, and filters it", async () => {
  await using page = await browser.newPage();
  await page.goto(consoleLink(stack.gateway, { view: "events" }));
  await page.getByRole("cell", { name: "sandbox.created" }).waitFor();
  await page.getByRole("option").nth(1).waitFor({ state: "attached" });
  await page.getByLabel("Sandbox").press("ArrowDown");
  await page.getByText("Choose a sandbox").waitFor({ state: "detached" });
  expect(await page.locator("select:focus").inputValue()).toBe(stack.sandbox.id);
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

it("says so when a proxy answers for a gateway that is down, and loads by itself when it is back", async () => {
  await using page = await browser.newPage();
  await page.route("**/v1/**", (route) => route.fulfill({ status: 502, contentType: "text/html", body: "Bad" }));
  await page.goto(consoleLink(stack.gateway));
  await page.getByText("cannot be reached").waitFor();
  await page.getByRole("button", { name: "Try again" }).waitFor();
  await page.unrouteAll();
  await page.getByText("Online").waitFor();
  expect(await page.getByRole("alert").count()).toBe(0);
});

it("lists sessions in the order of their names, finds them by what it shows, and scrolls by keyboard", async () => {
  await using own = await startRunStack();
  for (const name of ["Build 10", "Build 9"]) await own.sandbox.createTerminal({ name });
  await (await own.sandbox.createTerminal({ name: "Nightly" })).delete();
  await using page = await browser.newPage({ viewport: { width: 900, height: 250 } });
  await page.goto(consoleLink(own.gateway));
  const names = (): Promise<string[]> => page.locator(".sessions b:visible").allTextContents();
  await expect.poll(names).toEqual(["Build 9", "Build 10"]);
  await page.keyboard.press("End");
  await expect.poll(() => page.locator("main").evaluate(({ scrollTop }) => scrollTop)).toBeGreaterThan(0);
  await page.getByLabel("Filter").fill("nightly ");
  await expect.poll(names).toEqual(["Nightly"]);
});

it("does not show an offline sandbox's sessions as live, or ask anyone to answer there", async () => {
  await using own = await startRunStack();
  await own.sandbox.start({ harness: "cli-base", sessionId: "stuck", initialPrompt: "read -p 'Go on? [y/N] '" });
  await using page = await browser.newPage();
  await page.goto(consoleLink(own.gateway));
  await page.getByText("Needs a person").waitFor();
  await own.sidecar.kill();
  await page.getByRole("link", { name: "stuck" }).getByText("Offline").waitFor();
  expect(await page.getByText("Needs a person").count()).toBe(0);
});
