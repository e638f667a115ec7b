import "./console.css";
import { Baton, hasCode, openShare } from "../client/index.ts";
import { readAddress, remembered, replaceAddress } from "./address.ts";
import { showFailure, showSandboxes, showSignIn } from "./pages.ts";
import { showTerminal } from "./terminal-page.ts";

/** Short, so that a page says what is wrong in place of spinning. */
const RETRY_FOR_MS = 5000;

async function open(signal: AbortSignal): Promise<void> {
  const address = readAddress();
  const grant = address.shared && remembered.get("grant");
  if (grant) {
    const link = `${location.origin}/#${new URLSearchParams({ grant })}`;
    const { terminal, access, subject } = await openShare(link, { signal, retryForMs: RETRY_FOR_MS });
    const info = await terminal.info({ signal });
    return showTerminal({ terminal, info, holderId: subject, may: access, signal });
  }
  const apiKey = remembered.get("key");
  if (!apiKey) return showSignIn(navigate);
  try {
    const baton = new Baton({ url: location.origin, apiKey, retryForMs: RETRY_FOR_MS });
    if (!address.sandbox) return await showSandboxes(baton, signal);
    const terminal = baton.sandbox(address.sandbox).terminal(address.session);
    replaceAddress({ sandbox: address.sandbox, session: terminal.id });
    const info = await terminal.info({ signal }).catch((error: unknown) => {
      if (!hasCode(error, "NOT_FOUND")) throw error;
      return undefined;
    });
    showTerminal({ terminal, info, holderId: "console", may: "start", signal });
  } catch (error) {
    if (!hasCode(error, "UNAUTHORIZED", "TOKEN_REVOKED")) throw error;
    remembered.set("key", undefined);
    showSignIn(navigate, error.message);
  }
}

let page = new AbortController();

function navigate(): void {
  page.abort();
  page = new AbortController();
  const { signal } = page;
  open(signal).catch((error: Error) => signal.aborted || showFailure(error, navigate));
}

addEventListener("hashchange", navigate);
navigate();
