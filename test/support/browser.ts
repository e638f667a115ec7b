import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { type Browser, chromium, type Page } from "playwright-core";

const NO_OUTSIDE_TRAFFIC = [
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  "--disable-quic",
  "--no-pings",
];

/** The Chromium that `BATON_CHROMIUM` names, or the one on PATH. */
export function launchBrowser(): Promise<Browser> {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const found = ["chromium", "chromium-browser", "google-chrome"]
    .flatMap((name) => folders.map((folder) => join(folder, name)))
    .find(existsSync);
  const executablePath = process.env.BATON_CHROMIUM ?? found;
  if (!executablePath) throw new Error("No Chromium is on PATH. Install one, or name it in BATON_CHROMIUM.");
  return chromium.launch({ executablePath, args: NO_OUTSIDE_TRAFFIC });
}

/** The text in a page's terminal. */
export const terminalText = async (page: Page): Promise<string> =>
  (await page.locator(".xterm-rows > div").allTextContents()).join("\n").replaceAll("\u00a0", " ").trimEnd();

/** Collects a page's uncaught errors and breaches of its content policy. */
export function faultsOf(page: Page): string[] {
  const faults: string[] = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()));
  return faults;
}
