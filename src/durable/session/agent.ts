import type { Caller } from "../../protocol/caller.ts";
import type { AgentQuery, AgentState } from "../../protocol/interactive.ts";
import type { Core } from "./core.ts";
import { Later } from "./later.ts";
import { linked } from "./linking.ts";
import { liveProcess } from "./state.ts";
import { noInteractiveSession, requireRunning } from "./target.ts";

const RECORD_AFTER_MS = 400;

/** Follows what the sidecar reads off an agent's screen. That can flip many times a second, so it is stored in arrears. */
export class AgentWatch {
  readonly #core: Core;
  readonly #recording = new Later(() => this.#record());
  #previous: AgentState["state"] | undefined;

  constructor(core: Core) {
    this.#core = core;
  }

  changed(agent: AgentState): void {
    const { state, roster, waiters } = this.#core;
    const process = liveProcess(state);
    if (!process || (process.agent?.state === agent.state && process.agent.question === agent.question)) return;
    this.#previous = process.agent?.state;
    process.agent = agent;
    this.#recording.request(RECORD_AFTER_MS);
    roster.broadcast({ type: "agent", ...agent });
    waiters.notify();
  }

  /** Records now what is waiting to be recorded. */
  record(): void {
    this.#recording.hurry();
  }

  #record(): void {
    this.#core.log("agent.state", undefined, {
      state: this.#core.state.process?.agent?.state,
      previous: this.#previous,
    });
    this.#core.save();
  }
}

/** The agent's state, once it is one of `wait` or `timeoutMs` has passed. */
export async function agentState(core: Core, caller: Caller, query: AgentQuery): Promise<AgentState> {
  const { process } = core.state;
  if (process?.plan.kind !== "interactive") throw noInteractiveSession();
  if (query.incarnationId !== undefined && query.incarnationId !== process.incarnationId) throw noInteractiveSession();
  const current = (): AgentState => (linked(core) && process.agent) || { state: "unknown" };
  const over = (): boolean => !!process.end || core.revocations.covers(caller) || query.wait.includes(current().state);
  if (query.wait.length > 0) await core.waiters.until(query.timeoutMs, over);
  core.admit(caller);
  requireRunning(process);
  return current();
}
