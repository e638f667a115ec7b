import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, it } from "vitest";
import { type Relay, startRelay } from "../support/relay.ts";

// The fault tests are only as good as the faults that this relay makes.

type Client = { socket: Socket; heard: string };

async function echoThroughRelay(): Promise<AsyncDisposable & { relay: Relay; dial(): Client }> {
  const server = createServer((socket) => socket.on("error", () => {}).pipe(socket)).listen(0, "127.0.0.1");
  await once(server, "listening");
  const relay = await startRelay(`http://127.0.0.1:${(server.address() as AddressInfo).port}`);
  return {
    relay,
    dial(): Client {
      const client = { socket: connect(Number(new URL(relay.url).port), "127.0.0.1"), heard: "" };
      client.socket
        .on("error", () => {})
        .on("data", (bytes) => {
          client.heard += bytes;
        });
      client.socket.write("a");
      return client;
    },
    async [Symbol.asyncDispose](): Promise<void> {
      await relay[Symbol.asyncDispose]();
      server.close();
    },
  };
}

it("cuts open connections and lets new ones through", async () => {
  await using echo = await echoThroughRelay();
  const before = echo.dial();
  await expect.poll(() => before.heard).toBe("a");
  echo.relay.cut();
  const after = echo.dial();
  await expect.poll(() => [before.socket.closed, after.heard]).toEqual([true, "a"]);
});

it("holds traffic while stalled, and loses none", async () => {
  await using echo = await echoThroughRelay();
  const client = echo.dial();
  await expect.poll(() => client.heard).toBe("a");
  echo.relay.stall();
  client.socket.write("b");
  await sleep(100);
  expect(client.heard).toBe("a");
  echo.relay.heal();
  await expect.poll(() => client.heard).toBe("ab");
});

it("keeps a blackholed connection open and silent, even once healed", async () => {
  await using echo = await echoThroughRelay();
  const lost = echo.dial();
  await expect.poll(() => lost.heard).toBe("a");
  echo.relay.blackhole();
  echo.relay.heal();
  lost.socket.write("b");
  const fresh = echo.dial();
  await expect.poll(() => fresh.heard).toBe("a");
  expect([lost.heard, lost.socket.closed]).toEqual(["a", false]);
});
