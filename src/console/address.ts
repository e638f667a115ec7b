/** Where the console is. It lives in the fragment, so a reload comes back to it. */
export type Address = { sandbox?: string; session?: string; shared?: string };

export const hrefOf = (address: Address): string => `#${new URLSearchParams(address)}`;

/** Changes the address without navigating, and without leaving the old one in the history. */
export const replaceAddress = (address: Address): void => history.replaceState(null, "", hrefOf(address));

/** What a tab remembers across reloads, and forgets when it is closed. */
export const remembered = {
  get: (name: string): string | undefined => sessionStorage.getItem(`baton.v1.${name}`) ?? undefined,
  set(name: string, value: string | undefined): void {
    if (value === undefined) sessionStorage.removeItem(`baton.v1.${name}`);
    else sessionStorage.setItem(`baton.v1.${name}`, value);
  },
};

/** Reads the address, and moves a key or a share link's grant out of the address bar. */
export function readAddress(): Address {
  const { key, grant, ...rest } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  const address: Address = grant ? { shared: "1" } : rest;
  if (key) remembered.set("key", key);
  if (grant) remembered.set("grant", grant);
  if (key || grant) replaceAddress(address);
  return address;
}
