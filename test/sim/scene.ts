import type { Run } from "../../src/protocol/interactive.ts";
import type { InteractionRequest } from "../../src/protocol/run-interactions.ts";
import { Clock } from "./clock.ts";
import { Gateway } from "./gateway.ts";
import { newHistory } from "./history.ts";
import { Network } from "./network.ts";

export type Target = { executionId: string; incarnationId: string; refDigest: string };

/** A run's `ref` is known if its client made it, or a reader has had its first event. */
export type KnownRun = { prompt: string; executionId: string; ref?: Run; lastEventId: number; doneId?: number };

/** What everyone in a history shares, with all that any client has been told of, oldest first. */
export class Scene implements Disposable {
  readonly clock: Clock;
  readonly network: Network;
  readonly gateway: Gateway;
  readonly history = newHistory();
  readonly targets: Target[] = [];
  readonly plainIds: string[] = [];
  readonly runs: KnownRun[] = [];
  readonly questions: { prompt: string; request: InteractionRequest }[] = [];
  readonly #installed: Disposable;
  #lastId = 0;

  constructor(seed: number) {
    this.clock = new Clock(seed);
    this.#installed = this.clock.install();
    this.network = new Network(this.clock, 0);
    this.gateway = new Gateway(this.clock, this.network);
  }

  newText(kind: string): string {
    return `[${kind}${++this.#lastId}]`;
  }

  [Symbol.dispose](): void {
    this.#installed[Symbol.dispose]();
    for (const host of [this.gateway.session, this.gateway.sandbox]) host.disk.close();
  }
}

/** Mostly the newest, which is the one most likely to be live. */
export const recent = <Item>(items: readonly Item[], choice: number): Item | undefined =>
  items.at(choice % 2 === 0 ? -1 : -1 - ((choice >> 1) % Math.min(4, items.length)));
