import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { expect, it } from "vitest";
import { launchBrowser } from "../support/browser.ts";
import { startStack } from "../support/stack.ts";
import { sandboxOf } from "../support/viewer.ts";

const PLAYER_STYLE = createRequire(import.meta.url).resolve("asciinema-player/dist/bundle/asciinema-player.css");

type Player = { play(): Promise<void>; addEventListener(name: string, listener: () => void): void };
declare const AsciinemaPlayer: { create(source: object, parent: Element, options: object): Player };

it("plays a recording in the asciinema player", async () => {
  await using stack = await startStack();
  const terminal = await sandboxOf(stack).createTerminal({ record: true });
  await terminal.resize({ cols: 120, rows: 10 });
  await terminal.send({ text: String.raw`printf '\033[32m%0100d\033[m "%s"\n' 42 ✓; exit`, until: "never" });
  const data = await (await terminal.recording()).text();

  await using browser = await launchBrowser();
  const page = await browser.newPage();
  await page.addStyleTag({ path: PLAYER_STYLE });
  await page.addScriptTag({ path: join(dirname(PLAYER_STYLE), "asciinema-player.min.js") });
  await page.evaluate(
    (data) =>
      new Promise<void>((resolve, reject) => {
        const player = AsciinemaPlayer.create({ data }, document.body, { speed: 100 });
        player.addEventListener("ended", () => resolve());
        player.play().catch(reject);
      }),
    data,
  );
  // The line fits on one row only if the player took the resize.
  const rows = async (): Promise<string[]> =>
    (await page.locator(".ap-row").allTextContents()).map((row) => row.trim());
  await expect.poll(rows).toContainEqual(expect.stringMatching(/^0{98}42 ?"✓"$/));
});
