import type { SessionCalls } from "../../src/durable/session/calls.ts";
import type { Caller } from "../../src/protocol/caller.ts";
import { digest } from "../../src/protocol/digest.ts";
import { isRefusal } from "../../src/protocol/errors.ts";
import type { Control, StartRequest } from "../../src/protocol/interactive.ts";
import { DAY_MS } from "../../src/protocol/limits.ts";
import { startRun } from "../../src/protocol/request-digests.ts";
import type { Result } from "../../src/protocol/result.ts";
import type { Clock } from "./clock.ts";
import type { Act, Answer, History } from "./history.ts";
import type { Network } from "./network.ts";
import type { ObjectHost } from "./object-host.ts";
import { ADDRESS } from "./sandbox-model.ts";

export type Target = { executionId: string; incarnationId: string; refDigest: string };

/** What every client shares. `targets` are the processes that any of them has been told of, oldest first. */
export type Scene = {
  clock: Clock;
  network: Network;
  host: ObjectHost;
  history: History;
  targets: Target[];
  openCalls: number;
};

const RETRIES = 3;
const OWNER: Caller = { access: "api-key", accountId: ADDRESS.accountId, keyId: "key" };

let lastId = 0;
export const newText = (kind: string): string => `[${kind}${++lastId}]`;

/** An API client, calling the Session as the Worker does once it has checked a request. */
export class Client {
  caller!: Required<Caller>;
  /** It goes on using this claim, stale or not, until it gets another. */
  held: { target: Target; control: Control } | undefined;
  readonly #scene: Scene;
  readonly #name: string;
  readonly #repeats: { act: Act; send(): void }[] = [];
  #generation = 0;

  constructor(scene: Scene, name: string) {
    this.#scene = scene;
    this.#name = name;
    this.mint();
  }

  mint(): void {
    const issuedAtMs = this.#scene.clock.wallMs;
    const token = {
      ...ADDRESS,
      id: newText("t"),
      subject: this.#name,
      issuedAtMs,
      expiresAtMs: issuedAtMs + 30 * DAY_MS,
    };
    this.caller = { ...OWNER, access: "session-runtime", token };
  }

  start(executionId: string): void {
    const { targets, history } = this.#scene;
    const fields = { profile: { harness: "cli-base" as const }, requestedProfileDigest: digest({}) };
    const run = startRun({ ...ADDRESS, provider: "test", environmentId: ADDRESS.sandboxId, executionId }, fields);
    const act =
      history.acts.find((other) => other.kind === "start" && other.executionId === executionId) ??
      this.act("start", executionId, []);
    this.#operate(act, "start", { run, ...fields } satisfies StartRequest, ({ ref, control }) => {
      const target = { executionId, incarnationId: ref.incarnationId, refDigest: control.refDigest };
      if (!targets.some((known) => known.executionId === executionId)) targets.push(target);
      this.held = { target, control };
      return "happened";
    });
  }

  claim(leaseSeconds: number | undefined, mayInsist = true): void {
    const target = this.#scene.targets.at(-1);
    if (!target) return;
    const act = this.act("claim", target.executionId, []);
    const command = {
      ...identity(newText("c")),
      ...target,
      holderId: this.#name,
      expectedGeneration: Math.max(this.#generation, this.held?.control.generation ?? 0),
      leaseSeconds,
    };
    act.expectedGeneration = command.expectedGeneration;
    this.#operate(act, "claim", command, ({ control, currentGeneration }) => {
      this.#generation = Math.max(this.#generation, control?.generation ?? currentGeneration ?? 0);
      if (!control) {
        if (mayInsist && act.answers.length === 0) this.claim(leaseSeconds, false);
        return "refused";
      }
      act.generations.push(control.generation);
      this.held = { target, control };
      return "happened";
    });
  }

  write(kind: "prompt" | "send" | "stop", forged = false): void {
    if (!this.held) return;
    const { target } = this.held;
    const control = forged ? { ...this.held.control, leaseId: "guess" } : this.held.control;
    const text = newText(kind);
    const act = this.act(kind, target.executionId, [control.generation], text);
    act.forged = forged;
    const command = { ...identity(text), ...target, control, prompt: text, input: { text, submit: true } };
    this.#operate(act, kind, command, ({ status }) =>
      status === "unknown" ? "unknown" : status === "conflict" ? "refused" : "happened",
    );
  }

  release(): void {
    if (!this.held) return;
    const { target, control } = this.held;
    const { history, clock, host } = this.#scene;
    this.#call(this.caller, "release", { ...target, control }, (result) => {
      if (!result?.ok || !(result.value as { released: boolean }).released) return;
      // A replaced copy keeps its sockets and the link until the runtime ends it, and hears of nothing.
      history.releasedAtMs.set(control.generation, Math.max(clock.nowMs, host.replacedUntilMs));
    });
  }

  terminate(): void {
    if (this.held) this.#call(OWNER, "lifecycleStop", this.held.target, () => {});
  }

  /** Sends an earlier operation again, whatever came of it. */
  repeat(choice: number): void {
    this.#repeats[choice % this.#repeats.length]?.send();
  }

  repeatUnknown(): void {
    for (const { act, send } of this.#repeats) if (act.answers.at(-1)?.kind === "unknown") send();
  }

  act(kind: Act["kind"], executionId: string, generations: number[], text?: string): Act {
    const { history, clock } = this.#scene;
    const act = {
      kind,
      executionId,
      text,
      generations,
      tokenId: this.caller.token.id,
      sentAtMs: clock.nowMs,
      answers: [],
    };
    history.acts.push(act);
    return act;
  }

  #operate<Name extends keyof SessionCalls>(
    act: Act,
    name: Name,
    argument: SessionCalls[Name]["argument"],
    judge: (answer: SessionCalls[Name]["answer"]) => Answer["kind"],
  ): void {
    const { clock, network } = this.#scene;
    const send = (retriesLeft: number): void => {
      const caller = name === "start" ? OWNER : this.caller;
      const sentAtMs = clock.nowMs;
      this.#call(caller, name, argument, (result) => {
        const refused = result?.ok === false && isRefusal(result.error.code) && result.error.code !== "EXPIRED";
        const kind = result?.ok ? judge(result.value as never) : refused ? "refused" : "unknown";
        act.answers.push({ kind, tokenId: caller.token?.id ?? "", sentAtMs, atMs: clock.nowMs });
        if (kind === "unknown" && retriesLeft > 0) clock.after(clock.random() * 1000, () => send(retriesLeft - 1));
      });
    };
    this.#repeats.push({ act, send: () => send(0) });
    send(RETRIES);
    if (network.faulty()) send(0);
  }

  #call(
    caller: Caller,
    name: keyof SessionCalls,
    argument: unknown,
    answered: (result: Result<unknown> | undefined) => void,
  ): void {
    const scene = this.#scene;
    scene.openCalls++;
    scene.network.call<Result<unknown>>(
      (reply) => scene.host.call((session) => session.call(ADDRESS, caller, name, structuredClone(argument)), reply),
      (result) => {
        scene.openCalls--;
        answered(result);
      },
    );
  }
}

const identity = (operationId: string): { operationId: string; requestDigest: string } => ({
  operationId,
  requestDigest: digest({ operationId }),
});
