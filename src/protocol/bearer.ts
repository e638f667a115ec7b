import * as base64url from "jose/base64url";
import { BatonError } from "./error-table.ts";

// A browser cannot set a header on a WebSocket, so it offers its token as one of the subprotocols.
const PREFIX = "bearer.";

export const bearerProtocol = (token: string): string => PREFIX + base64url.encode(token);

export const offeredProtocols = (header: string | null): string[] =>
  header === null ? [] : header.split(",").map((protocol) => protocol.trim());

/** The token among the offered subprotocols, if there is one. */
export function offeredToken(protocols: readonly string[]): string | undefined {
  const [offer, ...others] = protocols.filter((protocol) => protocol.startsWith(PREFIX));
  if (offer === undefined) return undefined;
  if (others.length > 0) throw new BatonError("UNAUTHORIZED", "Offer only one bearer subprotocol.");
  try {
    const token = new TextDecoder().decode(base64url.decode(offer.slice(PREFIX.length)));
    // Padding, spare bits and bytes that are not UTF-8 all fail to come back the same.
    if (token !== "" && bearerProtocol(token) === offer) return token;
  } catch {
    // Not base64 at all, which the same message covers.
  }
  throw new BatonError("UNAUTHORIZED", "The bearer subprotocol must hold the token as UTF-8 in unpadded base64url.");
}
