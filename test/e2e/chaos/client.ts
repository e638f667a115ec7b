import { expect } from "vitest";
import { type Baton, hasCode, RequestError, type Sandbox, type Session } from "../../../src/client/index.ts";
import type { Act, Answer } from "../../sim/history.ts";
import { newId, type RunRecord, type Stage } from "./stage.ts";
import { Typist } from "./typist.ts";

/** The harness that the sidecars' config points at test/fixtures/witness.sh. */
export const WITNESS = "pi";

const DOUBLED_SHARE = 0.15;
const REPEATS_KEPT = 20;

/** Uses the SDK as a careless program would: it keeps stale claims, and sends operations twice and again later. */
export class Client {
  readonly #baton: Baton;
  readonly #sandbox: Sandbox;
  readonly #stage: Stage;
  readonly #random: () => number;
  readonly #name = newId("client");
  readonly #repeats: (() => Promise<void>)[] = [];
  #claim: Awaited<ReturnType<Session["claim"]>> | undefined;
  #typist: Typist | undefined;
  /** Whether its last write was refused, so that it is likely to claim next. */
  #displaced = false;

  constructor(baton: Baton, stage: Stage, random: () => number) {
    this.#baton = baton;
    this.#sandbox = baton.sandbox(stage.site.sidecar.sandboxId);
    this.#stage = stage;
    this.#random = random;
  }

  step(): Promise<void> {
    if (!this.#stage.ref) return this.#start();
    if (!this.#claim || (this.#displaced && this.#random() < 0.7)) return this.#takeClaim();
    const steps: [weight: number, run: () => Promise<void>][] = [
      [25, () => this.#write("prompt")],
      [15, () => this.#write("send")],
      [30, () => this.#type()],
      [6, () => this.#takeClaim()],
      [8, () => this.#run()],
      [10, async () => this.#repeats[Math.floor(this.#random() * this.#repeats.length)]?.()],
      [2, () => this.#write("stop")],
      [1, () => this.#start()],
      [1, async () => void (await answerTo(async () => this.#claim?.release()))],
    ];
    let left = this.#random() * steps.reduce((sum, [weight]) => sum + weight, 0);
    for (const [weight, run] of steps) {
      left -= weight;
      if (left < 0) return run();
    }
    throw new Error("No step was chosen.");
  }

  #start(): Promise<void> {
    const stage = this.#stage;
    const operationId = newId("process");
    const act = this.#act("start", operationId, []);
    const profile = { model: { default: operationId } };
    return this.#operate(act, async () => {
      const { ref } = await this.#sandbox.start({ harness: WITNESS, profile, sessionId: stage.sessionId, operationId });
      // Until then the terminal is not raw, and would change what is typed.
      const launched = (): boolean => stage.site.launches().some(({ executionId }) => executionId === operationId);
      await expect.poll(launched, { message: `the launch of ${operationId}, which was acknowledged` }).toBe(true);
      if (!stage.ref || stage.ref.startedAt < ref.startedAt) stage.ref = ref;
    });
  }

  async #takeClaim(): Promise<void> {
    const { ref } = this.#stage;
    if (!ref) return;
    const session = this.#baton.restore({ version: 1, ref });
    const act = this.#act("claim", ref.run.executionId, []);
    const operationId = newId("claim");
    let exited = false;
    await this.#operate(act, async () => {
      const claim = await session.claim(this.#name, { operationId }).catch((error: unknown) => {
        exited = hasCode(error, "INVALID_STATE", "STALE_STATE");
        throw error;
      });
      act.generations.push(claim.control.generation);
      if (claim.control.generation <= (this.#claim?.control.generation ?? 0)) return;
      this.#claim = claim;
      this.#displaced = false;
      this.#typist?.connection.close();
      this.#typist = undefined;
    });
    if (exited) await this.#start();
  }

  async #write(kind: "prompt" | "send" | "stop"): Promise<void> {
    const claim = this.#claim;
    if (!claim) return;
    const { executionId } = claim.session.ref.run;
    const operationId = newId(kind);
    const text = `[${operationId}]`;
    const act = this.#act(kind, executionId, [claim.control.generation], text);
    await this.#operate(act, async () => {
      if (kind === "prompt") await claim.prompt(text, { operationId });
      else if (kind === "send") await claim.send({ text, operationId, quietMs: 0 });
      else if ((await claim.stop({ operationId })).effect === "stopped" && this.#stage.site.alive().has(executionId)) {
        this.#stage.faults.push(`${executionId} was alive after it was said to have stopped`);
      }
    });
    this.#displaced = kind === "stop" || act.answers.at(-1)?.kind === "refused";
  }

  async #type(): Promise<void> {
    if (!this.#claim) return;
    if (!this.#typist) {
      this.#typist = new Typist(this.#claim);
      this.#stage.typists.push(this.#typist);
    }
    const { connection, executionId } = this.#typist;
    const { generation } = this.#claim.control;
    const text = `[${newId("key")}]`;
    this.#act("key", executionId, [generation], text);
    this.#typist.type(`${text}\r`, generation);
    // Some keys wait for their acknowledgement, and the rest pile up behind whatever is in the way.
    if (this.#random() < 0.5) await connection.flush({ signal: AbortSignal.timeout(1000) }).catch(() => {});
    this.#displaced = !["connecting", "live", "offline"].includes(connection.state);
  }

  #run(): Promise<void> {
    const run: RunRecord = { id: newId("run"), refused: true };
    this.#stage.runs.push(run);
    const options = { harness: "cli-base", executionId: run.id, sessionId: `runs-${this.#name}` } as const;
    const cancels = this.#random() < 0.1;
    return this.#repeatably(async () => {
      const kind = await answerTo(async () => {
        run.handle = await this.#sandbox.runs.dispatch(`echo ${run.id} | tee -a runs`, options);
      });
      run.refused &&= kind === "refused";
      run.cancelled ||= cancels;
      if (cancels) await answerTo(async () => run.handle?.cancel({ operationId: `cancel-${run.id}` }));
    });
  }

  #act(kind: Act["kind"], executionId: string, generations: number[], text?: string): Act {
    const act = { kind, executionId, text, generations, tokenId: "", sentAtMs: performance.now(), answers: [] };
    this.#stage.acts.push(act);
    return act;
  }

  #operate(act: Act, call: () => Promise<void>): Promise<void> {
    return this.#repeatably(async () => {
      const sentAtMs = performance.now();
      act.answers.push({ kind: await answerTo(call), tokenId: "", sentAtMs, atMs: performance.now() });
    });
  }

  async #repeatably(send: () => Promise<void>): Promise<void> {
    if (this.#repeats.push(send) > REPEATS_KEPT) this.#repeats.shift();
    await Promise.all([send(), this.#random() < DOUBLED_SHARE && send()]);
  }
}

/** What the SDK told its caller. Any error that is not an answer fails the test. */
async function answerTo(call: () => Promise<unknown>): Promise<Answer["kind"]> {
  try {
    await call();
    return "happened";
  } catch (error) {
    // A start that was on its way to a sidecar that died is 410, whether or not it launched.
    if (error instanceof RequestError) return error.refused && error.code !== "EXPIRED" ? "refused" : "unknown";
    if (hasCode(error, "STALE_STATE")) return "refused";
    throw error;
  }
}
