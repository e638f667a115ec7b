import { Readable, Writable } from "node:stream";
import * as acp from "@agentclientprotocol/sdk";
import manifest from "../../../package.json" with { type: "json" };
import { KIB, SECOND_MS } from "../../protocol/limits.ts";
import { type RunEnd, Usage } from "../../protocol/run-link.ts";
import type { PipedChild } from "../contracts.ts";
import type { AcpLaunch } from "../harness/contracts.ts";
import { messageOf } from "../log.ts";
import type { Redactor } from "../redact/redactor.ts";
import { AcpTurn } from "./acp-turn.ts";
import { type Execution, failed } from "./execution.ts";
import { describeExit } from "./launch.ts";

const OPEN_DEADLINE_MS = 120 * SECOND_MS;
/** How long an agent has to end its turn by itself, before its process is ended. */
const CANCEL_GRACE_MS = 5 * SECOND_MS;
const STDERR_KEPT_CHARS = 16 * KIB;
const STDERR_SHOWN_CHARS = 2000;

const STOPPED_SHORT: Partial<Record<acp.StopReason, string>> = {
  max_tokens: "The model reached its limit of tokens before it finished.",
  max_turn_requests: "The agent reached its limit of model requests for one turn.",
  refusal: "The model refused to go on.",
};

/** An agent's process, and the one conversation that it holds. */
export class AcpAgent {
  conversationId: string | undefined;
  /** Whether another process could take the conversation up. */
  resumable = false;
  readonly #child: PipedChild;
  readonly #connection: acp.ClientConnection;
  readonly #killGraceMs: number;
  #turn: AcpTurn | undefined;
  #stderr = "";
  #stopped = false;

  constructor(child: PipedChild, killGraceMs: number) {
    this.#child = child;
    this.#killGraceMs = killGraceMs;
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      this.#stderr = (this.#stderr + text).slice(-STDERR_KEPT_CHARS);
    });
    // Outside a turn an agent only replays history or lists its commands.
    const turnOf = (sessionId: string): AcpTurn | undefined =>
      sessionId === this.conversationId ? this.#turn : undefined;
    this.#connection = acp
      .client({ name: "baton" })
      .onNotification("session/update", ({ params }) => turnOf(params.sessionId)?.update(params.update))
      .onRequest("session/request_permission", async ({ params, signal }) => ({
        outcome: (await this.#turn?.permission(params, signal)) ?? { outcome: "cancelled" },
      }))
      .connect(
        acp.ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout) as ReadableStream<Uint8Array>),
      );
    // Its own children could hold the pipes open for ever.
    void child.exited.then(() => this.stop());
  }

  get isAlive(): boolean {
    return !this.#stopped && !this.#connection.signal.aborted;
  }

  stop(): Promise<void> {
    this.#stopped = true;
    return this.#child.stop(this.#killGraceMs);
  }

  /** Begins a conversation, or takes up an earlier one. Gives the reason if the agent cannot take it up. */
  async open(
    launch: AcpLaunch,
    cwd: string,
    earlierId: string | undefined,
    signal: AbortSignal,
  ): Promise<string | undefined> {
    const { agent } = this.#connection;
    const giveUp = (reason: string): void => this.#connection.close(new Error(reason));
    const abort = (): void => giveUp("The run was stopped.");
    const deadline = setTimeout(giveUp, OPEN_DEADLINE_MS, `It was not ready after ${OPEN_DEADLINE_MS / SECOND_MS} s.`);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    try {
      const { protocolVersion, agentCapabilities: can } = await agent.request("initialize", {
        protocolVersion: acp.PROTOCOL_VERSION,
        clientCapabilities: {},
        clientInfo: { name: "baton", version: manifest.version },
      });
      if (protocolVersion !== acp.PROTOCOL_VERSION) {
        throw new Error(
          `It speaks version ${protocolVersion} of ACP, and Baton speaks version ${acp.PROTOCOL_VERSION}.`,
        );
      }
      const resume = can?.sessionCapabilities?.resume
        ? "session/resume"
        : can?.loadSession
          ? "session/load"
          : undefined;
      this.resumable = resume !== undefined;
      const session: acp.NewSessionRequest = { cwd, mcpServers: [], _meta: launch.sessionMeta };
      if (earlierId === undefined) this.conversationId = (await agent.request("session/new", session)).sessionId;
      else if (!resume) return "It cannot resume one.";
      else {
        try {
          await agent.request(resume, { ...session, sessionId: earlierId });
        } catch (error) {
          // A key that is missing today can be there tomorrow, and the conversation with it.
          if (error instanceof acp.RequestError && error.code !== acp.RequestError.authRequired().code)
            return describe(error);
          throw error;
        }
        this.conversationId = earlierId;
      }
      return undefined;
    } finally {
      clearTimeout(deadline);
      signal.removeEventListener("abort", abort);
    }
  }

  async prompt(execution: Execution): Promise<RunEnd> {
    const { signal, action } = execution;
    const { agent } = this.#connection;
    const sessionId = this.conversationId as string;
    signal.throwIfAborted();
    let grace: NodeJS.Timeout | undefined;
    const cancel = (): void => {
      agent.notify("session/cancel", { sessionId }).catch(() => {});
      grace = setTimeout(() => this.#connection.close(new Error("It did not stop when asked.")), CANCEL_GRACE_MS);
    };
    signal.addEventListener("abort", cancel);
    this.#turn = new AcpTurn(execution);
    try {
      execution.report({ type: "processing", conversationId: sessionId });
      const answer = await agent.request("session/prompt", {
        sessionId,
        prompt: [{ type: "text", text: action.text }],
      });
      // Not yet in ACP's stable schema, though several agents send it.
      const usage = Usage.safeParse((answer as { usage?: unknown }).usage).data;
      const short = STOPPED_SHORT[answer.stopReason];
      if (short) return { ...failed("EXECUTION_FAILED", short), usage };
      return { status: answer.stopReason === "cancelled" ? "cancelled" : "completed", usage };
    } finally {
      this.#turn = undefined;
      clearTimeout(grace);
      signal.removeEventListener("abort", cancel);
    }
  }

  /** Why a request failed. Unless the agent itself refused it, this ends the process. */
  async explain(error: unknown, redactor: Redactor): Promise<string> {
    if (error instanceof acp.RequestError) return `The agent failed: ${describe(error)}`;
    await this.stop();
    const exit = await this.#child.exited;
    // Redacted before it is cut, since half a secret would not be found.
    const said = redactor.text(this.#stderr).trim().slice(-STDERR_SHOWN_CHARS);
    return `The agent ${describeExit(exit)} before its turn ended (${messageOf(error)}).${said && ` It wrote: ${said}`}`;
  }
}

const describe = ({ message, data }: acp.RequestError): string =>
  data === undefined || data === null ? message : `${message} ${JSON.stringify(data)}`;
