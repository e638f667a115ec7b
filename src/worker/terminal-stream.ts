import { BatonError } from "../protocol/errors.ts";
import { DEFAULT_SIZE, HEARTBEAT_MS } from "../protocol/limits.ts";
import type { ClientFrame, ServerFrame } from "../protocol/terminal-frames.ts";
import { PING } from "../protocol/terminal-socket.ts";
import { within } from "../protocol/waiting.ts";
import { eventStream } from "./event-stream.ts";

const event = (type: string, properties: object): string => `data: ${JSON.stringify({ type, properties })}\n\n`;

/**
 * A terminal's output as SSE. The Worker watches as any observer does, so the Session can hibernate, and a reader that
 * falls behind is skipped forward with a repaint.
 */
export async function terminalEventStream(socket: WebSocket, signal: AbortSignal): Promise<Response> {
  const send = (frame: ClientFrame): void => socket.send(JSON.stringify(frame));
  const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  const ready = Promise.withResolvers<void>();
  let news = Promise.withResolvers<void>();
  let unsent = "";
  let receivedBytes = 0;
  let ended = false;

  const end = (): void => {
    if (!ended) socket.close(1000);
    ended = true;
    ready.reject(new BatonError("NOT_READY", "The terminal could not be reached. Try again."));
    news.resolve();
  };
  const receive = (frame: ServerFrame): void => {
    const { type, ...properties } = frame;
    if (frame.type === "ready") ready.resolve();
    if (frame.type === "error") ready.reject(BatonError.from(frame));
    if (type === "error" || type === "exit") unsent += event(type, properties);
  };

  socket.binaryType = "arraybuffer";
  socket.accept();
  socket.addEventListener("message", ({ data }) => {
    if (typeof data === "string") receive(JSON.parse(data));
    else {
      receivedBytes += data.byteLength;
      unsent += event("data.stdout", { text: decoder.decode(data) });
    }
    if (unsent) news.resolve();
  });
  socket.addEventListener("close", end);
  socket.addEventListener("error", end);
  signal.addEventListener("abort", end);
  send({ type: "init", ...DEFAULT_SIZE, observe: true });
  await ready.promise;

  const next = async (): Promise<{ text: string; last: boolean }> => {
    await within(HEARTBEAT_MS, news.promise);
    news = Promise.withResolvers();
    const text = unsent;
    unsent = "";
    if (!ended && text) send({ type: "ack", bytes: receivedBytes });
    else if (!ended) socket.send(PING);
    return { text: text || ": heartbeat\n\n", last: ended };
  };
  return eventStream({ next, close: end }, signal);
}
