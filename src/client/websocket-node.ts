import WebSocket from "ws";
import { BATON_PROTOCOL } from "../protocol/terminal-socket.ts";
import type { Dial } from "./websocket.ts";

/** Past this a closing handshake is abandoned, so that a dead network cannot keep a program from exiting. */
const CLOSE_TIMEOUT_MS = 2000;

export const sendsHeaders: boolean = true;

export const dial: Dial = (url, secret, handlers) => {
  const headers = { authorization: `Bearer ${secret}` };
  const socket = new WebSocket(url, [BATON_PROTOCOL], { headers, perMessageDeflate: false });
  let detail = "";
  socket.on("open", handlers.open);
  socket.on("message", (data: Buffer, isBinary) => (isBinary ? handlers.binary(data) : handlers.text(data.toString())));
  socket.on("error", (error: NodeJS.ErrnoException) => {
    detail = error.code ?? error.message;
  });
  socket.on("close", (code, reason) => handlers.close(code, detail || reason.toString()));
  return {
    send: (data) => socket.send(data),
    close: () => {
      socket.close(1000);
      setTimeout(() => socket.terminate(), CLOSE_TIMEOUT_MS).unref();
    },
    drop: () => socket.terminate(),
  };
};
