import type { Baton } from "../client/index.ts";
import { hrefOf, remembered } from "./address.ts";
import { h, showPage } from "./dom.ts";

export function showSignIn(signedIn: () => void, refusal?: string): void {
  const key = h("input", { type: "password", required: true, autocomplete: "off" });
  const onsubmit = (event: SubmitEvent): void => {
    event.preventDefault();
    remembered.set("key", key.value.trim());
    signedIn();
  };
  showPage(
    "Sign in",
    [],
    h(
      "form",
      { className: "card", onsubmit },
      h("h1", {}, "Sign in"),
      h("p", {}, "Open the link that ", h("code", {}, "baton up"), " printed, or paste a key. Only this tab keeps it."),
      h("label", {}, "API key", key),
      refusal && h("p", { className: "problem", role: "alert" }, refusal),
      h("button", { className: "primary" }, "Sign in"),
    ),
  );
  key.focus();
}

export async function showSandboxes(baton: Baton, signal: AbortSignal): Promise<void> {
  const { sandboxes, total } = await baton.listSandboxes({ limit: 1000, signal });
  const rows = sandboxes.map(({ id, name, status }) =>
    h(
      "li",
      {},
      h("span", { className: "name" }, name || id),
      status === "running" ? h("a", { href: hrefOf({ sandbox: id }) }, "Open a shell") : h("span", {}, status),
    ),
  );
  showPage(
    "Sandboxes",
    [],
    h(
      "section",
      { className: "card" },
      h("h1", {}, "Sandboxes"),
      total === 0 && h("p", {}, "None yet. A machine becomes one when it runs ", h("code", {}, "baton sidecar"), "."),
      h("ul", {}, ...rows),
      total > rows.length && h("p", {}, `These are the first ${rows.length} of ${total}.`),
    ),
  );
}

export function showFailure(error: Error, retry: () => void): void {
  showPage(
    "",
    [],
    h(
      "section",
      { className: "card" },
      h("h1", {}, "This could not be opened"),
      h("p", { role: "alert" }, error.message),
      h("button", { onclick: retry }, "Try again"),
    ),
  );
}
