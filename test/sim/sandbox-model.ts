import type { Policy, Report, SandboxForSession } from "../../src/durable/contracts.ts";
import type { Revocation } from "../../src/protocol/caller.ts";
import type { Environment } from "../../src/protocol/fields.ts";
import type { Result } from "../../src/protocol/result.ts";
import type { Clock } from "./clock.ts";
import type { Network } from "./network.ts";
import type { ObjectHost } from "./object-host.ts";

export const ADDRESS = { accountId: "account", sandboxId: "sandbox", sessionId: "session" };

/** Stands in for the Sandbox object, keeping its contract with a Session. */
export class SandboxModel implements SandboxForSession {
  policy: Policy = { version: 0, paused: false, deleted: false, revocations: [] };
  onDial: () => void = () => {};
  readonly #clock: Clock;
  readonly #network: Network;
  readonly #host: ObjectHost;

  constructor(clock: Clock, network: Network, host: ObjectHost) {
    this.#clock = clock;
    this.#network = network;
    this.#host = host;
    host.sandbox = this;
  }

  async register(): Promise<Result<Policy>> {
    return { ok: true, value: structuredClone(this.policy) };
  }

  async requestLink(): Promise<Result<void>> {
    this.#clock.after(this.#network.delayMs(), () => this.onDial());
    return { ok: true, value: undefined };
  }

  async admitLaunch(): Promise<Result<Environment>> {
    return { ok: true, value: {} };
  }

  async report(_sessionId: string, _report: Report): Promise<Result<void>> {
    return { ok: true, value: undefined };
  }

  boot(bootId: string): void {
    this.#publish({ bootId }, () => {});
  }

  revoke(tokenId: string, confirmed: () => void): void {
    const revocation: Revocation = { kind: "token", value: tokenId, atMs: this.#clock.wallMs };
    this.#publish({ revocations: [...this.policy.revocations, revocation] }, confirmed);
  }

  /** Pushes a policy until it is confirmed. Pushes can overtake one another. */
  #publish(change: Partial<Policy>, confirmed: () => void): void {
    const policy = { ...this.policy, ...change, version: this.policy.version + 1 };
    this.policy = policy;
    const push = (): void =>
      this.#network.call<Result<unknown>>(
        (reply) => this.#host.call((session) => session.applyPolicy(ADDRESS, structuredClone(policy)), reply),
        (answer) => (answer?.ok ? confirmed() : this.#clock.after(500, push)),
      );
    push();
  }
}
