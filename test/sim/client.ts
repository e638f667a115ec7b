import { type ErrorCode, isRefusal } from "../../src/protocol/errors.ts";
import type { Result } from "../../src/protocol/result.ts";
import type { TokenCaller } from "../../src/protocol/tokens.ts";
import type { SessionContext } from "../../src/worker/session-call.ts";
import { OWNER } from "./gateway.ts";
import type { Act, Answer } from "./history.ts";
import type { Operator } from "./operator.ts";
import type { Scene } from "./scene.ts";

const RETRIES = 3;

export type Judgement = Pick<Answer, "kind" | "effect">;
export const HAPPENED: Judgement = { kind: "happened" };

export type Request<Value> = {
  work(context: SessionContext): Promise<Value>;
  judge(value: Value, context: Pick<SessionContext, "caller">): Judgement;
  /** It needs the API key. */
  asOwner?: boolean;
  /** Its answer never reached the client. */
  lost?(value: Value): void;
};

export const byStatus = ({ status }: { status: string }): Judgement => ({
  kind: status === "unknown" ? "unknown" : status === "conflict" ? "refused" : "happened",
});

// What has expired is never repeated, but may have happened.
const kindOf = (code: ErrorCode | undefined): Answer["kind"] =>
  code && isRefusal(code) && code !== "EXPIRED" ? "refused" : "unknown";

/** An API client: its token, and the requests that it records, retries and repeats. */
export class Client {
  readonly scene: Scene;
  readonly name: string;
  caller!: TokenCaller;
  readonly #operator: Operator;
  readonly #repeats: { act: Act; send(): void }[] = [];

  constructor(scene: Scene, operator: Operator, name: string) {
    this.scene = scene;
    this.name = name;
    this.#operator = operator;
  }

  mint(): void {
    this.#operator.mint(this.name, (caller) => {
      this.caller = caller;
    });
  }

  act(fields: Pick<Act, "kind" | "executionId"> & Partial<Act>): Act {
    const { history, clock } = this.scene;
    const act = { generations: [], tokenId: this.caller.token.id, sentAtMs: clock.nowMs, answers: [], ...fields };
    history.acts.push(act);
    return act;
  }

  /** Sends a request that is safe to repeat: again while its answer is unknown, and sometimes twice at once. */
  operate<Value>(act: Act, request: Request<Value>): void {
    const { clock, network } = this.scene;
    const send = (retriesLeft: number): void =>
      this.once(act, request, () => retriesLeft > 0 && clock.after(clock.random() * 1000, () => send(retriesLeft - 1)));
    this.#repeats.push({ act, send: () => send(0) });
    send(RETRIES);
    if (network.faulty()) send(0);
  }

  once<Value>(act: Act, { work, judge, asOwner, lost }: Request<Value>, unknown?: () => void): void {
    const { clock, gateway } = this.scene;
    const caller = asOwner ? OWNER : this.caller;
    const sentAtMs = clock.nowMs;
    const answered = (result: Result<Value> | undefined): void => {
      const code = result?.ok === false ? result.error.code : undefined;
      const judgement = result?.ok ? judge(result.value, { caller }) : { kind: kindOf(code), effect: code };
      act.answers.push({ ...judgement, tokenId: caller.token?.id ?? "", sentAtMs, atMs: clock.nowMs });
      if (code === "TOKEN_EXPIRED") this.mint();
      if (judgement.kind === "unknown") unknown?.();
    };
    gateway.request(caller, work, answered, lost);
  }

  /** Sends an earlier operation again, whatever came of it. */
  repeat(choice: number): void {
    this.#repeats[choice % this.#repeats.length]?.send();
  }

  repeatUnknown(): void {
    for (const { act, send } of this.#repeats) if (act.answers.at(-1)?.kind === "unknown") send();
  }
}
