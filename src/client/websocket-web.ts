import { bearerProtocol } from "../protocol/bearer.ts";
import { BATON_PROTOCOL } from "../protocol/terminal-socket.ts";
import type { Dial } from "./websocket.ts";

export const sendsHeaders: boolean = false;

export const dial: Dial = (url, secret, handlers) => {
  const socket = new WebSocket(url, [BATON_PROTOCOL, bearerProtocol(secret)]);
  socket.binaryType = "arraybuffer";
  socket.addEventListener("open", () => handlers.open());
  socket.addEventListener("message", ({ data }) =>
    typeof data === "string" ? handlers.text(data) : handlers.binary(new Uint8Array(data)),
  );
  socket.addEventListener("close", ({ code, reason }) => handlers.close(code, reason));
  // Workers report a failed handshake with no close event.
  socket.addEventListener("error", () => handlers.close(1006, ""));
  const close = (): void => socket.close(1000);
  return { send: (data) => socket.send(data), close, drop: close };
};
