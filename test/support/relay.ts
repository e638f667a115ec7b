import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";

export type Relay = AsyncDisposable & {
  /** The target's URL with the relay's port. */
  url: string;
  /** How many connections it has accepted, and how many are open. */
  readonly accepted: number;
  readonly open: number;
  /** Breaks the open connections. New ones work. */
  cut(): void;
  /** Breaks the open connections, and each new one, until `heal`. */
  refuse(): void;
  /** Stops reading in both directions, so that senders back up. Nothing is lost. */
  stall(): void;
  /** Discards all traffic and passes on no close, as a dead middlebox does. These connections never work again. */
  blackhole(): void;
  /** Resumes what was stalled, and lets new connections through. */
  heal(): void;
};

type Mode = "passing" | "refusing" | "stalled" | "blackholed";
type Pair = { ends: [Socket, Socket]; mode: Mode };

/** A TCP relay on loopback, to put between a client or a sidecar and the gateway. */
export async function startRelay(target: string | { url: string }): Promise<Relay> {
  const url = new URL(typeof target === "string" ? target : target.url);
  const upstream = { host: url.hostname, port: Number(url.port), noDelay: true };
  const pairs = new Set<Pair>();
  let mode: Mode = "passing";
  let accepted = 0;

  const server = createServer({ noDelay: true }, (client) => {
    accepted++;
    const pair: Pair = { ends: [client, connect(upstream)], mode };
    pairs.add(pair);
    for (const [from, to] of directions(pair)) {
      from.on("error", () => pair.mode === "blackholed" || to.destroy());
      from.on("close", () => {
        if (to.destroyed) pairs.delete(pair);
        else if (pair.mode !== "blackholed") to.destroySoon();
      });
    }
    apply(pair, mode);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  url.port = String((server.address() as AddressInfo).port);

  const cut = (): void => {
    for (const pair of pairs) apply(pair, "refusing");
  };
  const setMode = (next: Mode): void => {
    mode = next;
    for (const pair of pairs) if (pair.mode !== "blackholed" || next === "refusing") apply(pair, next);
  };
  return {
    url: url.origin,
    get accepted() {
      return accepted;
    },
    get open() {
      return pairs.size;
    },
    cut,
    refuse: () => setMode("refusing"),
    stall: () => setMode("stalled"),
    blackhole: () => setMode("blackholed"),
    heal: () => setMode("passing"),
    async [Symbol.asyncDispose](): Promise<void> {
      cut();
      await once(server.close(), "close");
    },
  };
}

const directions = ({ ends: [a, b] }: Pair): [Socket, Socket][] => [
  [a, b],
  [b, a],
];

function apply(pair: Pair, mode: Mode): void {
  pair.mode = mode;
  for (const [from, to] of directions(pair)) {
    from.unpipe(to);
    if (mode === "passing") from.pipe(to);
    if (mode === "blackholed") from.resume();
    if (mode === "refusing") from.destroy();
  }
}
