import { digest } from "../../src/protocol/digest.ts";
import type { Control, StartRequest } from "../../src/protocol/interactive.ts";
import { startRun } from "../../src/protocol/request-digests.ts";
import { askSession, askSessionOnce } from "../../src/worker/session-call.ts";
import { byStatus, type Client, HAPPENED } from "./client.ts";
import { ADDRESS, OWNER } from "./gateway.ts";
import { ANY_PLAIN } from "./history.ts";
import { recent, type Scene, type Target } from "./scene.ts";

const identity = (operationId: string): { operationId: string; requestDigest: string } => ({
  operationId,
  requestDigest: digest({ operationId }),
});

/** What a client asks of interactive sessions and plain terminals over REST. */
export class TerminalClient {
  /** It goes on using this claim, stale or not, until it gets another. */
  held: { target: Target; control: Control } | undefined;
  readonly client: Client;
  readonly #scene: Scene;
  #generation = 0;

  constructor(client: Client) {
    this.client = client;
    this.#scene = client.scene;
  }

  start(executionId: string): void {
    const { targets, history } = this.#scene;
    const fields = { profile: { harness: "cli-base" as const }, requestedProfileDigest: digest({}) };
    const run = startRun({ ...ADDRESS, provider: "test", environmentId: ADDRESS.sandboxId, executionId }, fields);
    const act =
      history.acts.find((other) => other.kind === "start" && other.executionId === executionId) ??
      this.client.act({ kind: "start", executionId });
    this.client.operate(act, {
      asOwner: true,
      work: (context) => askSession(context, "start", { run, ...fields } satisfies StartRequest),
      judge: ({ ref, control }) => {
        const target = { executionId, incarnationId: ref.incarnationId, refDigest: control.refDigest };
        if (!targets.some((known) => known.executionId === executionId)) targets.push(target);
        this.held = { target, control };
        return HAPPENED;
      },
    });
  }

  claim(leaseSeconds: number | undefined, mayInsist = true): void {
    const target = this.#scene.targets.at(-1);
    if (!target) return;
    const expectedGeneration = Math.max(this.#generation, this.held?.control.generation ?? 0);
    const act = this.client.act({ kind: "claim", executionId: target.executionId, expectedGeneration });
    const holderId = this.client.name;
    const command = { ...identity(this.#scene.newText("c")), ...target, holderId, expectedGeneration, leaseSeconds };
    this.client.operate(act, {
      work: (context) => askSession(context, "claim", command),
      judge: ({ control, currentGeneration }) => {
        this.#generation = Math.max(this.#generation, control?.generation ?? currentGeneration ?? 0);
        if (!control) {
          if (mayInsist && act.answers.length === 0) this.claim(leaseSeconds, false);
          return { kind: "refused" };
        }
        act.generations.push(control.generation);
        this.held = { target, control };
        return HAPPENED;
      },
    });
  }

  write(kind: "prompt" | "send" | "stop", forged = false): void {
    if (!this.held) return;
    const { target } = this.held;
    const control = forged ? { ...this.held.control, leaseId: "guess" } : this.held.control;
    const text = this.#scene.newText(kind);
    const { executionId } = target;
    const act = this.client.act({ kind, executionId, generations: [control.generation], text, forged });
    const command = { ...identity(text), ...target, control, prompt: text, input: { text, submit: true } };
    this.client.operate(act, { work: (context) => askSession(context, kind, command), judge: byStatus });
  }

  release(): void {
    if (!this.held) return;
    const { target, control } = this.held;
    const { history, clock, gateway } = this.#scene;
    gateway.request(
      this.client.caller,
      (context) => askSession(context, "release", { ...target, control }),
      (result) => {
        if (!result?.ok || !result.value.released) return;
        // A replaced copy keeps its sockets and the link until the runtime ends it, and hears of nothing.
        history.releasedAtMs.set(control.generation, Math.max(clock.nowMs, gateway.session.replacedUntilMs));
      },
    );
  }

  terminate(): void {
    const target = this.held?.target;
    if (!target) return;
    const act = this.client.act({ kind: "stop", executionId: target.executionId });
    this.client.operate(act, {
      asOwner: true,
      work: (context) => askSession(context, "lifecycleStop", target),
      judge: byStatus,
    });
  }

  createPlain(): void {
    this.#scene.gateway.request(
      this.client.caller,
      (context) => askSession(context, "createTerminal", {}).then(() => askSession(context, "terminal", undefined)),
      (result) => result?.ok && result.value?.kind === "plain" && this.sawPlain(result.value.incarnationId as string),
    );
  }

  sawPlain(incarnationId: string): void {
    const { plainIds } = this.#scene;
    if (!plainIds.includes(incarnationId)) plainIds.push(incarnationId);
  }

  /** With no claim, to an incarnation that it names or to whichever plain terminal is there. */
  sendPlain(choice: number): void {
    const incarnationId = choice % 3 === 2 ? undefined : recent(this.#scene.plainIds, choice);
    const text = this.#scene.newText("send");
    const act = this.client.act({ kind: "send", executionId: incarnationId ?? ANY_PLAIN, text });
    const command = { operationId: text, incarnationId, input: { text, submit: true } };
    this.client.operate(act, { work: (context) => askSession(context, "send", command), judge: byStatus });
  }

  /** It has no operation id, so it is never sent again. */
  input(): void {
    const text = this.#scene.newText("input");
    this.client.once(this.client.act({ kind: "input", executionId: ANY_PLAIN, text }), {
      work: (context) => askSessionOnce(context, "typeInTerminal", text),
      judge: () => HAPPENED,
    });
  }

  closePlain(): void {
    this.#scene.gateway.request(
      OWNER,
      (context) => askSession(context, "closeTerminal", undefined),
      () => {},
    );
  }
}
