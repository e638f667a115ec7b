import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { sha256Hex } from "#sha256";
import { BatonError } from "../protocol/errors.ts";
import { SECOND_MS } from "../protocol/limits.ts";
import { parseJson } from "../protocol/parse.ts";
import { JOIN_PATH, JoinAnswer } from "../protocol/sandbox-link.ts";
import type { Log } from "./contracts.ts";
import { refusalOf } from "./links/link.ts";
import { redialDelayMs, SANDBOX_REDIAL_MS } from "./links/redial.ts";
import { messageOf } from "./log.ts";
import type { SidecarOptions } from "./options.ts";
import type { State } from "./state.ts";

const JOIN_DEADLINE_MS = 15 * SECOND_MS;

type Options = Pick<SidecarOptions, "gateway" | "token" | "joinToken" | "name" | "signal"> & { log: Log };

/** The token that the sidecar dials with: the operator's, its rotated successor, or the one from enrolment. */
export class Credential {
  readonly #options: Options;
  readonly #state: State;
  readonly #given: string | undefined;

  constructor(options: Options, state: State) {
    this.#options = options;
    this.#state = state;
    this.#given = options.token && sha256Hex(options.token);
    // A header with a bad character would fail with the whole token in the error's message.
    if (![options.token, options.joinToken].every((token) => /^[!-~]*$/.test(token ?? ""))) {
      throw new BatonError("VALIDATION_ERROR", "The token holds a space or another character that no token has.");
    }
  }

  get token(): string | undefined {
    const { credential } = this.#state.saved;
    // A token that the operator has changed since the last rotation is the newer of the two.
    return credential && (!this.#given || credential.replaces === this.#given) ? credential.token : this.#options.token;
  }

  get canEnrol(): boolean {
    return !this.#options.token && Boolean(this.#options.joinToken);
  }

  save(token: string): Promise<void> {
    return this.#state.update({
      credential: { token, replaces: this.#given ?? this.#state.saved.credential?.replaces },
    });
  }

  /** For a sandbox that no longer exists. */
  forget(): Promise<void> {
    return this.#state.update({ credential: undefined, enrolmentId: undefined });
  }

  /** Enrols if there is no token yet, and goes on trying while the gateway cannot be reached. */
  async obtain(): Promise<void> {
    if (this.token) return;
    if (!this.canEnrol) {
      throw new BatonError("VALIDATION_ERROR", "Set BATON_SIDECAR_TOKEN, or BATON_JOIN_TOKEN to enrol this machine.");
    }
    if (!this.#state.saved.enrolmentId) await this.#state.update({ enrolmentId: randomUUID() });
    const { log, signal } = this.#options;
    for (let failures = 0; ; failures++) {
      const answer = await this.#join().catch((error: Error) => {
        if (error instanceof BatonError && error.status < 429) throw error;
        if (failures % 30 === 0) log("warn", "enrolment.waiting", { reason: messageOf(error.cause ?? error) });
      });
      if (answer) {
        log("info", "enrolled", { sandboxId: answer.sandboxId });
        return this.save(answer.sidecarToken);
      }
      await sleep(redialDelayMs(SANDBOX_REDIAL_MS, failures, Math.random()), undefined, { signal });
    }
  }

  async #join(): Promise<{ sandboxId: string; sidecarToken: string }> {
    const { gateway, joinToken, name = hostname(), signal } = this.#options;
    const response = await fetch(gateway + JOIN_PATH, {
      method: "POST",
      headers: { authorization: `Bearer ${joinToken}`, "content-type": "application/json" },
      body: JSON.stringify({ enrolmentId: this.#state.saved.enrolmentId, name }),
      redirect: "manual",
      signal: AbortSignal.any([AbortSignal.timeout(JOIN_DEADLINE_MS), ...(signal ? [signal] : [])]),
    });
    const body = await response.text();
    if (!response.ok) throw refusalOf(response.status, body);
    return parseJson(JoinAnswer, body, "The answer to the enrolment");
  }
}
