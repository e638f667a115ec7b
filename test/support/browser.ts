import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { type Browser, type BrowserContextOptions, chromium, type Locator, type Page } from "playwright-core";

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

export const DESKTOP: BrowserContextOptions = { viewport: { width: 1200, height: 720 } };
export const PHONE: BrowserContextOptions = { viewport: { width: 390, height: 720 }, isMobile: true, hasTouch: true };

/** A link into the console with the gateway's key, as `baton up` prints. */
export const consoleLink = (
  { url, apiKey }: { url: string; apiKey: string },
  address: Record<string, string> = {},
): string => `${url}/#${new URLSearchParams({ key: apiKey, ...address })}`;

/** Waits for a terminal page's state to read so. */
export const says = (page: Page, text: string): Promise<void> => page.getByRole("status").getByText(text).waitFor();

export const press = (page: Page, name: string): Promise<void> =>
  page.getByRole("button", { name, exact: true }).click();

/** Waits for the text to be in a page's terminal. */
export async function shows(page: Page, text: string): Promise<void> {
  await page.locator(".xterm-rows > div").filter({ hasText: text }).first().waitFor();
}

/** The text in a page's terminal. */
export const terminalText = async (page: Page): Promise<string> =>
  (await page.locator(".xterm-rows > div").allTextContents()).join("\n").replaceAll("\u00a0", " ").trimEnd();

/** Whether a person could see it now. To Playwright, what has been scrolled out of sight is still visible. */
export const inView = (locator: Locator): Promise<boolean> =>
  locator.evaluateAll(
    ([element]) =>
      element !== undefined &&
      new Promise<boolean>((resolve) => {
        const observer = new IntersectionObserver(([entry]) => {
          observer.disconnect();
          resolve(entry !== undefined && entry.intersectionRect.height > entry.boundingClientRect.height / 2);
        });
        observer.observe(element);
      }),
  );

/** The text of whatever has the focus. */
export const focused = (page: Page): Promise<string | undefined> =>
  page.evaluate(() => document.activeElement?.textContent);

/** Collects a page's uncaught errors and breaches of its content policy. */
export function faultsOf(page: Page): string[] {
  const faults: string[] = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()));
  return faults;
}
