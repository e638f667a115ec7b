import { digest } from "../../protocol/digest.ts";
import { DAY_MS, MINUTE_MS } from "../../protocol/limits.ts";
import type { RunAction, RunEnd } from "../../protocol/run-link.ts";
import type { AcpAgent } from "./acp-agent.ts";
import { type Execution, failed } from "./execution.ts";
import { launchRequest, type RunHost, spawnCommand } from "./launch.ts";

/** Each is a process of some hundreds of megabytes. */
const IDLE_AGENTS_MAX = 16;
/** An agent that cannot resume takes its conversation with it, so it is kept for longer. */
const IDLE_MS = { resumable: 5 * MINUTE_MS, other: DAY_MS };

type Idle = { agent: AcpAgent; thread: string; settings: string; keys: string; timer: NodeJS.Timeout };

export const conversationKey = ({ thread, profile }: RunAction): string => `${thread} ${profile.harness}`;
const settingsOf = ({ profile, cwd }: RunAction): string => digest({ profile, cwd });

/** The sidecar's ACP agents. One waits between turns, so that the next need not start it again. */
export class Agents {
  readonly host: RunHost;
  /** By conversation, oldest first. */
  readonly #idle = new Map<string, Idle>();
  #keeping = true;

  constructor(host: RunHost) {
    this.host = host;
  }

  /** Takes a turn of the conversation that `earlierId` names, or of a new one. `began` is told which it is. */
  async run(execution: Execution, earlierId: string | undefined, began: (id: string) => void): Promise<RunEnd> {
    const { action, signal } = execution;
    const { host } = this;
    let agent = await this.#take(action);
    try {
      if (!agent) {
        const request = launchRequest(host, action);
        // The SDK is a large part of the sidecar's memory, and many sidecars never run an agent.
        const [launch, { AcpAgent }] = await Promise.all([
          host.harnesses.prepareAcp(request),
          import("./acp-agent.ts"),
        ]);
        agent = new AcpAgent(await spawnCommand(host, action, launch), action.limits.killGraceMs);
        const refusal = await agent.open(launch, request.cwd, earlierId, signal);
        if (refusal) {
          const advice = "The prompt was not sent. The next run here begins a new conversation.";
          return failed("CONVERSATION_LOST", `The agent no longer has this conversation. ${refusal} ${advice}`);
        }
      }
      signal.throwIfAborted();
      began(agent.conversationId as string);
      return await agent.prompt(execution);
    } catch (error) {
      if (!agent) throw error;
      return failed("EXECUTION_FAILED", await agent.explain(error, host.redactor));
    } finally {
      if (agent) await this.#keep(action, agent);
    }
  }

  forget(thread: string): void {
    for (const [key, idle] of this.#idle) if (idle.thread === thread) void this.#remove(key)?.agent.stop();
  }

  /** Ends the idle agents, and each other one with its turn. */
  drain(): void {
    this.#keeping = false;
    for (const key of this.#idle.keys()) void this.#remove(key)?.agent.stop();
  }

  async #take(action: RunAction): Promise<AcpAgent | undefined> {
    const idle = this.#remove(conversationKey(action));
    if (!idle) return undefined;
    const { agent, settings, keys } = idle;
    // A new key is worth a new process, but not a lost conversation.
    const current = settings === settingsOf(action) && (keys === digest(action.env) || !agent.resumable);
    if (agent.isAlive && current) return agent;
    await agent.stop();
    return undefined;
  }

  async #keep(action: RunAction, agent: AcpAgent): Promise<void> {
    if (!this.#keeping || !agent.isAlive || agent.conversationId === undefined) return agent.stop();
    const key = conversationKey(action);
    const timer = setTimeout(
      () => void this.#remove(key)?.agent.stop(),
      IDLE_MS[agent.resumable ? "resumable" : "other"],
    );
    const { thread } = action;
    this.#idle.set(key, { agent, thread, settings: settingsOf(action), keys: digest(action.env), timer });
    if (this.#idle.size <= IDLE_AGENTS_MAX) return;
    const all = [...this.#idle];
    const [leaving] = all.find(([, idle]) => idle.agent.resumable || !idle.agent.isAlive) ?? (all[0] as [string, Idle]);
    void this.#remove(leaving)?.agent.stop();
  }

  #remove(key: string): Idle | undefined {
    const idle = this.#idle.get(key);
    clearTimeout(idle?.timer);
    this.#idle.delete(key);
    return idle;
  }
}
