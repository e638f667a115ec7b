// The least that a sidecar can be: a PTY on one dial-out socket, with no screen, offsets or flow control.
import { spawn } from "@lydell/node-pty";
import { WebSocket } from "ws";

const [url, program] = process.argv.slice(2) as [string, string];
const socket = new WebSocket(url, { perMessageDeflate: false });
socket.on("open", () => {
  const pty = spawn(program, [], { encoding: null });
  pty.onData((bytes) => socket.send(bytes));
  socket.on("message", (keys) => pty.write(String(keys)));
});
