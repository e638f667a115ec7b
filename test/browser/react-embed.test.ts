import { join } from "node:path";
import { build } from "esbuild";
import type { Browser } from "playwright-core";
import { afterAll, beforeAll, expect, it } from "vitest";
import { faultsOf, launchBrowser, terminalText } from "../support/browser.ts";
import { runExample } from "../support/example.ts";
import { type Stack, startStack, tempDir } from "../support/stack.ts";
import { sandboxOf } from "../support/viewer.ts";

let stack: Stack;
let browser: Browser;
beforeAll(async () => {
  [stack, browser] = await Promise.all([startStack(), launchBrowser()]);
});
afterAll(() => Promise.all([browser.close(), stack[Symbol.asyncDispose]()]));

/** Serves a page from the example's server. React's development build is the one in which StrictMode mounts twice. */
async function serve(app: string): Promise<AsyncDisposable & { url: string }> {
  const folder = await tempDir();
  const outdir = join(folder.path, "public");
  await build({ entryPoints: { app }, outdir, bundle: true, format: "esm", tsconfig: "test/tsconfig.json" });
  const server = await runExample("examples/react-embed/server.ts", [], stack, folder.path);
  const [url] = await server.printed(/http\S+(?=\n)/);
  return {
    url,
    async [Symbol.asyncDispose](): Promise<void> {
      await sandboxOf(stack).terminal("shell-demo").delete();
      await server[Symbol.asyncDispose]();
      await folder[Symbol.asyncDispose]();
    },
  };
}

it("runs the example: a shell from another origin, and a restart once it has ended", async () => {
  await using site = await serve("examples/react-embed/app.tsx");
  await using page = await browser.newPage();
  const faults = faultsOf(page);
  await page.goto(site.url);
  await page.getByText("Live").waitFor();
  await page.locator(".xterm").click();
  await page.keyboard.type("exit 4\n");
  await page.getByText("exited with code 4").waitFor();
  await page.getByRole("button", { name: "Restart" }).click();
  await page.keyboard.type("echo again $((1 + 1))\n");
  await expect.poll(() => terminalText(page)).toContain("again 2");
  expect(faults).toEqual([]);
});

it("makes one process, one socket and one byte of a mount, an unmount and a mount", async () => {
  await using site = await serve("test/fixtures/remounting-app.tsx");
  await using page = await browser.newPage();
  const faults = faultsOf(page);
  let sockets = 0;
  page.on("websocket", () => sockets++);
  await page.goto(site.url);
  await expect.poll(() => terminalText(page)).toContain("launches: 1");
  await page.locator(".xterm").click();
  await page.keyboard.type("a.");
  await expect.poll(() => terminalText(page)).toMatch(/\.$/);
  expect(await terminalText(page)).toBe("launches: 1\na.");
  expect([sockets, await page.locator(".xterm").count(), await page.title()]).toEqual([1, 1, "2 tokens"]);
  expect(faults).toEqual([]);
});

it("follows a finger row for row in a terminal whose add-on was replaced", async () => {
  await using site = await serve("test/fixtures/switching-addons.ts");
  await using page = await browser.newPage();
  await page.goto(site.url);
  await expect.poll(() => page.title()).toMatch(/^scrolled/);
  expect(await page.title()).toBe("scrolled -3");
});
