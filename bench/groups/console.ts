import { consoleLink, launchBrowser } from "../../test/support/browser.ts";
import { startStack } from "../../test/support/stack.ts";
import { atMost, type Row } from "../report.ts";
import { median, repeat } from "../sampling.ts";

export async function* measure(): AsyncGenerator<Row> {
  await using stack = await startStack();
  await using browser = await launchBrowser();
  const loadsMs = await repeat(7, async () => {
    // A new page has a context of its own, and so an empty cache.
    await using page = await browser.newPage();
    await page.goto(consoleLink(stack.gateway, { sandbox: stack.sidecar.sandboxId }), { waitUntil: "commit" });
    const shownAt = await page.waitForFunction(
      () => document.querySelector(".xterm-rows")?.textContent?.includes("$") && performance.now(),
    );
    return Number(await shownAt.jsonValue());
  });
  yield {
    measure: "Console, from a cold load to a new shell's prompt",
    unit: "ms",
    baton: median(loadsMs),
    target: atMost(1000, "ms"),
  };
}
