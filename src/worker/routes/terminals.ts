import * as z from "zod";
import { sessionStub } from "../../durable/env.ts";
import { offeredProtocols } from "../../protocol/bearer.ts";
import { BatonError, type ErrorBody } from "../../protocol/errors.ts";
import { Size } from "../../protocol/fields.ts";
import { type SessionUpgrade, upgradeHeaders } from "../../protocol/objects.ts";
import { BATON_PROTOCOL, closeCode, type SocketProtocol, TANGLE_PROTOCOL } from "../../protocol/terminal-socket.ts";
import {
  ClosedTerminal,
  CreatedTerminal,
  CreateTerminalRequest,
  TerminalInfo,
  TerminalInputRequest,
} from "../../protocol/terminals.ts";
import { isUpgrade } from "../dispatch.ts";
import { route } from "../route.ts";
import { askSession, askSessionOnce, type SessionContext } from "../session-call.ts";
import { terminalEventStream } from "../terminal-stream.ts";

const offered = (request: Request): string[] => offeredProtocols(request.headers.get("sec-websocket-protocol"));

async function openSocket(
  { env, caller, address, params }: SessionContext,
  protocol: SocketProtocol,
): Promise<Response> {
  const upgrade: SessionUpgrade = {
    kind: "viewer",
    address: { ...address, sessionId: params.sessionId },
    caller,
    protocol,
  };
  const response = await sessionStub(env, upgrade.address).fetch("http://session/", {
    headers: upgradeHeaders(upgrade),
  });
  if (!response.webSocket) throw BatonError.from((await response.json<ErrorBody>()).error);
  return response;
}

/** A browser hides the status of a refused upgrade, so baton.v1 accepts the socket in order to say why it closes. */
function refuseOnSocket(error: BatonError, request: Request): Response | undefined {
  if (!isUpgrade(request) || !offered(request).includes(BATON_PROTOCOL)) return undefined;
  const { 0: client, 1: socket } = new WebSocketPair();
  socket.accept();
  socket.send(JSON.stringify({ type: "error", ...error.failure }));
  socket.close(closeCode(BATON_PROTOCOL, error.code), error.code);
  return new Response(null, { status: 101, webSocket: client, headers: { "sec-websocket-protocol": BATON_PROTOCOL } });
}

export const terminalRoutes = [
  route({
    method: "GET",
    path: "{R}/terminals/:sessionId/ws",
    right: "session.attach",
    summary: "Attach to a terminal",
    socket: "only",
    refuse: refuseOnSocket,
    async handle(context) {
      const protocols = offered(context.request);
      if (protocols.includes(BATON_PROTOCOL)) return openSocket(context, BATON_PROTOCOL);
      if (protocols.includes(TANGLE_PROTOCOL)) return openSocket(context, TANGLE_PROTOCOL);
      if (protocols.length > 0) {
        throw new BatonError(
          "VALIDATION_ERROR",
          `Sec-WebSocket-Protocol: must offer ${TANGLE_PROTOCOL} or ${BATON_PROTOCOL}.`,
        );
      }
      // A client that offered no subprotocol fails the handshake if one is selected.
      return new Response(null, { status: 101, webSocket: (await openSocket(context, TANGLE_PROTOCOL)).webSocket });
    },
  }),
  route({
    method: "POST",
    path: "{R}/terminals",
    right: "terminal.write",
    summary: "Create a plain terminal",
    body: CreateTerminalRequest,
    answer: CreatedTerminal,
    wrapped: true,
    status: 201,
    sessionOf: ({ caller }) => caller.token?.sessionId,
    handle(context) {
      const sessionId = context.caller.token?.sessionId ?? crypto.randomUUID();
      return askSession({ ...context, params: { sessionId } }, "createTerminal", context.body);
    },
  }),
  route({
    method: "POST",
    path: "{R}/terminals/:sessionId/input",
    right: "terminal.write",
    summary: "Type into a plain terminal. A retry types again; `send` does not",
    body: TerminalInputRequest,
    answer: z.object({ sessionId: z.string() }),
    wrapped: true,
    async handle(context) {
      await askSessionOnce(context, "typeInTerminal", context.body.data);
      return { sessionId: context.params.sessionId };
    },
  }),
  route({
    method: "PATCH",
    path: "{R}/terminals/:sessionId",
    right: "terminal.write",
    summary: "Resize a plain terminal",
    body: Size,
    answer: TerminalInfo,
    wrapped: true,
    handle: (context) => askSession(context, "resizeTerminal", context.body),
  }),
  route({
    method: "DELETE",
    path: "{R}/terminals/:sessionId",
    right: "terminal.write",
    summary: "End a plain terminal and every process in it",
    answer: ClosedTerminal,
    wrapped: true,
    handle: (context) => askSession(context, "closeTerminal", undefined),
  }),
  route({
    method: "GET",
    path: "{R}/terminals/:sessionId/stream",
    right: "session.read",
    summary: "Follow a terminal's output, beginning with its screen",
    produces: "text/event-stream",
    async handle(context) {
      const { webSocket } = await openSocket(context, BATON_PROTOCOL);
      return terminalEventStream(webSocket as WebSocket, context.request.signal);
    },
  }),
];
