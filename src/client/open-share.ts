import type { ExchangedGrant, GrantInfo } from "../protocol/credentials.ts";
import { BatonError } from "../protocol/error-table.ts";
import { Baton, type BatonOptions } from "./baton.ts";
import type { CallOptions } from "./http.ts";
import type { Terminal } from "./terminal.ts";

export type OpenedShare = GrantInfo & { terminal: Terminal };

/** Opens a link from `share()` or `handOver()`. Its terminal renews its own tokens for as long as the link lasts. */
export async function openShare(
  link: string,
  { signal, ...options }: Pick<BatonOptions, "fetch" | "retryForMs"> & CallOptions = {},
): Promise<OpenedShare> {
  const grant = new URLSearchParams(link.split("#")[1]).get("grant");
  if (!grant) throw new BatonError("VALIDATION_ERROR", "This is not a share link: it has no #grant= part.");
  const { http } = new Baton({ ...options, url: link, token: grant });
  const exchange = (signal?: AbortSignal): Promise<ExchangedGrant> =>
    http.json("POST", "/v1/grants/exchange", { idempotent: true, signal });
  const first = await exchange(signal);
  const unused = [first];
  const baton = new Baton({ ...options, url: link, token: () => unused.pop() ?? exchange() });
  return { ...first.grant, terminal: baton.sandbox(first.grant.sandboxId).terminal(first.grant.sessionId) };
}
