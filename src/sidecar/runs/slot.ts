import { setImmediate } from "node:timers/promises";
import { BatonError } from "../../protocol/errors.ts";
import { INTERRUPTED } from "../../protocol/run-limits.ts";
import type { AnswerAction, RunAction, RunDown, RunEnd, RunUp } from "../../protocol/run-link.ts";
import { messageOf } from "../log.ts";
import { type Agents, conversationKey } from "./agents.ts";
import { Execution, failed } from "./execution.ts";
import { launchRequest } from "./launch.ts";
import { prepareShell, runShell } from "./shell.ts";

export type RunSlotHost = { sessionId: string; agents: Agents; send(message: string): void; changed(): void };

/** A session's headless runs, which take their turns in the order that they came. */
export class RunSlot {
  readonly #host: RunSlotHost;
  /** Each stays until the gateway has stored its end. */
  readonly #runs = new Map<string, Execution>();
  /** Newer than what a queued run was told, which was before the runs ahead of it. */
  readonly #conversations = new Map<string, string | undefined>();
  #working: Promise<void> | undefined;

  constructor(host: RunSlotHost) {
    this.#host = host;
  }

  get isBusy(): boolean {
    return this.#runs.size > 0;
  }

  async perform(action: RunAction | AnswerAction): Promise<void> {
    if (action.kind === "run") return this.#admit(action);
    const run = this.#runs.get(action.incarnationId);
    if (!run) throw new BatonError("INTERACTION_NOT_FOUND", "That run has ended.");
    run.answer(action.interactionId, action.grant);
  }

  handle(message: RunDown): void {
    if (message.type === "run-forget") {
      this.#host.agents.forget(message.thread);
      return;
    }
    const run = this.#runs.get(message.incarnationId);
    if (message.type === "run-cancel") run?.stop({ status: "cancelled" });
    else run?.outbox.stored(message.batch);
    this.#advance();
  }

  /** Tells a new link what it may have missed. */
  linked(): void {
    this.#host.send(JSON.stringify({ type: "runs", held: [...this.#runs.keys()] } satisfies RunUp));
    for (const run of this.#runs.values()) run.outbox.resend();
  }

  /** Ends every run, and says so if it is linked. */
  async stop(): Promise<void> {
    for (const run of this.#runs.values()) run.stop({ status: "failed", error: INTERRUPTED });
    this.#advance();
    await this.#working;
    for (const run of this.#runs.values()) run.outbox.flush();
  }

  /** Refuses now whatever a launch would refuse, while that can still be an HTTP error. */
  async #admit(action: RunAction): Promise<void> {
    const { host } = this.#host.agents;
    host.launcher.admit();
    const run = new Execution(action, host.redactor, this.#host.send);
    this.#runs.set(action.incarnationId, run);
    try {
      if (action.profile.harness === "cli-base") await prepareShell(host, action);
      else await host.harnesses.prepareAcp(launchRequest(host, action));
    } catch (error) {
      // A run that was admitted meanwhile is waiting for this one.
      this.#runs.delete(action.incarnationId);
      this.#advance();
      throw error;
    }
    // The outcome leaves in this turn of the loop, and must precede the run's reports.
    void setImmediate().then(() => {
      run.phase = "queued";
      this.#advance();
    });
  }

  #advance(): void {
    const before = this.#runs.size;
    for (const [id, run] of this.#runs) {
      if (run.phase === "queued" && run.stoppedAs) run.end(run.stoppedAs);
      if (run.phase === "ended" && run.outbox.isEmpty) this.#runs.delete(id);
    }
    // It waits until the run before it is stored, so a session holds one run's output however long its link is down.
    const [first] = this.#runs.values();
    if (first?.phase === "queued") this.#working = this.#run(first);
    if (this.#runs.size < before) this.#host.changed();
  }

  async #run(run: Execution): Promise<void> {
    const { sessionId, agents } = this.#host;
    const { incarnationId, profile } = run.action;
    const { log } = agents.host;
    run.begin();
    log("info", "run.started", { sessionId, incarnationId, harness: profile.harness });
    const end = await this.#carryOut(run).catch((error: unknown) =>
      failed("EXECUTION_FAILED", `The run could not start: ${messageOf(error)}`),
    );
    run.end(end);
    const { status, error } = run.stoppedAs ?? end;
    log("info", "run.ended", { sessionId, incarnationId, status, code: error?.code });
  }

  async #carryOut(run: Execution): Promise<RunEnd> {
    const { agents } = this.#host;
    const { action } = run;
    if (action.profile.harness === "cli-base") {
      run.report({ type: "processing" });
      return runShell(agents.host, run);
    }
    const key = conversationKey(action);
    const earlierId = this.#conversations.has(key) ? this.#conversations.get(key) : action.conversationId;
    const end = await agents.run(run, earlierId, (id) => this.#conversations.set(key, id));
    if (end.error?.code === "CONVERSATION_LOST") this.#conversations.set(key, undefined);
    return end;
  }
}
