import { randomId } from "../client/ids.ts";
import type { Baton } from "../client/index.ts";

/** Where the console is. It lives in the fragment, so a reload comes back to it. */
export type Address = { view?: string; sandbox?: string; session?: string };

export type SessionTarget = { baton: Baton; sandboxId: string; sessionId: string };

export const hrefOf = (address: Address): string =>
  `#${new URLSearchParams(Object.entries(address).filter(([, value]) => value !== undefined))}`;

/** Unlike an address with no view, this never opens a shell, so a link to a session that is gone starts nothing. */
export const terminalHref = (sandbox: string, session: string): string =>
  hrefOf({ view: "terminal", sandbox, session });

export const goTo = (address: Address): void => location.assign(hrefOf(address));

/** What a tab remembers across reloads, and forgets when it is closed. */
export const remembered = {
  get: (name: string): string | undefined => sessionStorage.getItem(`baton.v1.${name}`) ?? undefined,
  set(name: string, value: string | undefined): void {
    if (value === undefined) sessionStorage.removeItem(`baton.v1.${name}`);
    else sessionStorage.setItem(`baton.v1.${name}`, value);
  },
  forgetAll: (): void => sessionStorage.clear(),
};

/** Reads the address, and moves a key or a share link's grant out of the address bar. */
export function readAddress(): Address {
  const { key, grant, ...rest } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  const address: Address = grant ? { view: "shared" } : rest;
  if (key) remembered.set("key", key);
  if (grant) remembered.set("grant", grant);
  // A sandbox alone means a new shell, which is named now so that a reload rejoins it.
  if (address.sandbox && !address.view) address.session ||= shortId("shell");
  history.replaceState(null, "", hrefOf(address));
  return address;
}

/** Short enough for a person to read and type. */
export const shortId = (prefix: string): string => randomId(prefix).slice(0, prefix.length + 9);
