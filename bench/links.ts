import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { run } from "./install-peers.ts";

const SHAPED_ADDRESS = "127.0.0.2";

/**
 * Limits the rate towards one loopback address, with 50 ms of queue, and gives that address. A client that binds to it
 * is behind the slow link, while the sidecar's link to the same port is not.
 */
export function shapeLink(rate: string): string {
  const interfaces = run("ip", ["-oneline", "link", "show", "up"]).trim().split("\n");
  if (interfaces.length > 1)
    throw new Error("Links are shaped only in the bench's own namespace. Use `npm run bench`.");
  run("ip", ["link", "set", "lo", "mtu", "1500"]);
  for (const command of [
    "qdisc add dev lo root handle 1: htb",
    `class add dev lo parent 1: classid 1:1 htb rate ${rate}`,
    `qdisc add dev lo parent 1:1 tbf rate ${rate} burst 16k latency 50ms`,
    `filter add dev lo parent 1: protocol ip u32 match ip dst ${SHAPED_ADDRESS}/32 flowid 1:1`,
  ]) {
    run("tc", command.split(" "));
  }
  return SHAPED_ADDRESS;
}

/** Linux's largest receive window by default, which is all that a real long link could have in flight. */
const IN_FLIGHT_MAX_BYTES = 6 * 1024 * 1024;

export async function startDelayRelay(targetPort: number, roundTripMs: number): Promise<Disposable & { port: number }> {
  const server = createServer({ noDelay: true }, (client) => {
    const target = connect({ host: "127.0.0.1", port: targetPort, noDelay: true });
    forwardLate(client, target, roundTripMs);
    forwardLate(target, client, roundTripMs);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { port: (server.address() as AddressInfo).port, [Symbol.dispose]: () => void server.close() };
}

function forwardLate(from: Socket, to: Socket, roundTripMs: number): void {
  let inFlightBytes = 0;
  from.on("data", (bytes: Buffer) => {
    inFlightBytes += bytes.length;
    if (inFlightBytes > IN_FLIGHT_MAX_BYTES) from.pause();
    setTimeout(() => to.write(bytes), roundTripMs / 2);
    setTimeout(() => {
      inFlightBytes -= bytes.length;
      if (inFlightBytes <= IN_FLIGHT_MAX_BYTES) from.resume();
    }, roundTripMs);
  });
  from.on("error", () => to.destroy()).on("close", () => to.destroy());
}
