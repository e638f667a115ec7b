import { setTimeout as sleep } from "node:timers/promises";
import type { Gateway, Relay } from "../../support/stack.ts";
import type { Site } from "./site.ts";

export type Targets = { gateway: Gateway; site: Site; front: Relay; forMs: number };

async function stall(relay: Relay, forMs: number): Promise<void> {
  relay.stall();
  await sleep(forMs);
  relay.heal();
}

/** What is sent meanwhile is lost, and its sender learns so only at the end. */
async function swallow(relay: Relay, forMs: number): Promise<void> {
  relay.blackhole();
  await sleep(forMs);
  relay.refuse();
  relay.heal();
}

/** `front` is the relay that half of the clients go through. Each fault has ended when it resolves. */
export const FAULTS: Record<string, (targets: Targets) => void | Promise<void>> = {
  "kill -9 of the gateway": ({ gateway }) => gateway.restart(),
  "kill -9 of a sidecar": ({ site }) => site.killSidecar(),
  "a sidecar's links cut": ({ site }) => site.link.cut(),
  "a sidecar's links stalled": ({ site, forMs }) => stall(site.link, forMs),
  "a sidecar's traffic swallowed": ({ site, forMs }) => swallow(site.link, forMs),
  "clients cut": ({ front }) => front.cut(),
  "clients stalled": ({ front, forMs }) => stall(front, forMs),
  "clients' traffic swallowed": ({ front, forMs }) => swallow(front, forMs),
};
