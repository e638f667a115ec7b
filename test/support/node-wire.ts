import { once } from "node:events";
import { WebSocket } from "ws";
import { bearerProtocol } from "../../src/protocol/bearer.ts";
import type { MintedToken, TokenRequest } from "../../src/protocol/sandboxes.ts";
import { TANGLE_PROTOCOL } from "../../src/protocol/terminal-socket.ts";
import { okJson, type Stack } from "./stack.ts";
import { WireSession } from "./wire.ts";
import { WireSocket } from "./wire-socket.ts";

export const wireSession = ({ sidecar }: Stack, sessionId?: string): WireSession =>
  new WireSession(
    (method, path, json, token) => sidecar.fetch(path, { method, json, token }),
    sidecar.sandboxId,
    sessionId,
  );

export const mint = ({ gateway, sidecar }: Stack, request: Partial<TokenRequest>): Promise<MintedToken> =>
  okJson(
    gateway.fetch(`/v1/sandboxes/${sidecar.sandboxId}/scoped-token`, {
      json: { scope: "session-runtime", ...request },
    }),
  );

/** Dials as a browser does under tangle.terminal.v1, with a fresh token as a subprotocol. */
export async function wireSocket(
  stack: Stack,
  session: WireSession,
  request: Partial<TokenRequest> = {},
): Promise<WireSocket<WebSocket>> {
  const { token, sidecarProxyUrl } = await mint(stack, { sessionId: session.sessionId, ...request });
  const raw = new WebSocket(sidecarProxyUrl + session.socketPath, [bearerProtocol(token), TANGLE_PROTOCOL]);
  raw.binaryType = "arraybuffer";
  const socket = new WireSocket(raw);
  await once(raw, "open");
  // Tests end by killing the gateway under their open sockets.
  raw.on("error", () => {});
  return socket;
}
