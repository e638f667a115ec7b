import type { Log } from "./contracts.ts";

/** `true` is bubblewrap. A wrapper is a command line, to which each child's own is appended. */
export type Confine = boolean | { wrapper: readonly string[] };

export type SidecarOptions = {
  /** The gateway's base URL. */
  gateway: string;
  /** A sidecar token. One that the gateway has since rotated gives way to its saved successor. */
  token?: string | undefined;
  /** Enrols a new sandbox, unless the state folder already holds one's token. */
  joinToken?: string | undefined;
  /** The name of the sandbox that `joinToken` enrols. The host name by default. */
  name?: string | undefined;
  stateDir: string;
  workspace: string;
  /** Further folders and files, such as a gateway's state, that callers and confined children must not reach. */
  hiddenDirs?: readonly string[] | undefined;
  confine?: Confine | undefined;
  record?: boolean | undefined;
  configPath?: string | undefined;
  /** JSON lines on standard error by default. */
  log?: Log | undefined;
  /** Gives up waiting for the first link. */
  signal?: AbortSignal | undefined;
};

export type SidecarEnd = "closed" | "drained" | "deleted";

export type Sidecar = {
  sandboxId: string;
  /** Refuses new starts, and ends once the present work has. */
  drain(): void;
  /** Stops every child, reports the exits and hangs up. */
  close(): Promise<void>;
  /** Settles once the children are gone. Rejects with a `BatonError` if the gateway turned this sidecar away. */
  done: Promise<SidecarEnd>;
};
