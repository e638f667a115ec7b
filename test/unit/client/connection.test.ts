import { expect, it, vi } from "vitest";
import { Baton, describeStatus, type TerminalConnection } from "../../../src/client/index.ts";
import type { Dial, SocketHandlers } from "../../../src/client/websocket.ts";

const dial = vi.hoisted(() => vi.fn<Dial>());
vi.mock("#websocket", () => ({ dial, sendsHeaders: true }));

const terminal = new Baton({ url: "https://gateway.test", apiKey: "key" }).sandbox("a").terminal("t");

/** A connection, and a way to give it frames that all arrive in one turn. */
async function opened(): Promise<[TerminalConnection, (...frames: object[]) => void]> {
  const dialled = Promise.withResolvers<SocketHandlers>();
  dial.mockImplementationOnce((_url, _secret, handlers) => {
    dialled.resolve(handlers);
    return { send() {}, close() {}, drop() {} };
  });
  const connection = terminal.connect();
  const socket = await dialled.promise;
  socket.open();
  return [connection, (...frames) => frames.map((frame) => socket.text(JSON.stringify(frame)))];
}

const READY = { type: "ready", kind: "interactive", role: "observer" };

it("resolves a wait with the status that passed its test", async () => {
  const [connection, receive] = await opened();
  const waiting = connection.until(({ state }) => state === "observing");
  receive(READY, { type: "exit" });
  expect((await waiting).state).toBe("observing");
});

it("gives a test's own error to whoever waits, and goes on", async () => {
  const [connection, receive] = await opened();
  using _ = connection;
  const waiting = connection.until(({ role }) => role && JSON.parse(role));
  receive(READY);
  await expect(waiting).rejects.toThrow(SyntaxError);
  expect(connection.state).toBe("observing");
});

it("spells out a mark in a holder's name that would turn the words round", async () => {
  const [connection, receive] = await opened();
  using _ = connection;
  receive(READY, { type: "presence", holder: { holderId: "ada\u202e" } });
  expect(describeStatus(connection.status)).toBe("Watching: ada\\u202e has control");
});

it("fails, with the cause, where the runtime will not dial", async () => {
  dial.mockImplementationOnce(() => {
    throw new Error("An insecure WebSocket may not be opened from a secure page");
  });
  using connection = terminal.connect();
  const { state, error } = await connection.until(({ error }) => error);
  expect([state, error?.message]).toEqual(["failed", expect.stringMatching(/gateway.test \(An insecure WebSocket/)]);
});
