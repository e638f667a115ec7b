import { DurableObject } from "cloudflare:workers";
import type { Caller } from "../../protocol/caller.ts";
import { BatonError, errorResponse } from "../../protocol/errors.ts";
import { FEED_NEXT, readUpgrade, type SessionAddress, type SessionUpgrade } from "../../protocol/objects.ts";
import { type Result, toResult } from "../../protocol/result.ts";
import { PING, PONG } from "../../protocol/terminal-socket.ts";
import type { Policy, SessionForSandbox } from "../contracts.ts";
import { callSandbox, type Env } from "../env.ts";
import { CALLS, type SessionCalls } from "./calls.ts";
import { Core, STATE_KEY, sandboxDeleted } from "./core.ts";
import { meetDeadlines } from "./deadlines.ts";
import { receiveFromLink } from "./link-messages.ts";
import { dropLink } from "./linking.ts";
import { applyPolicy } from "./policy.ts";
import { acceptRunReader, runReaderClosed } from "./runs/hooks.ts";
import type { RunUpgrade } from "./runs/runs.ts";
import { isBlank, newState, type SessionState } from "./state.ts";
import { summarise } from "./summary.ts";
import { acceptViewer } from "./viewers/attach.ts";
import { receiveFromViewer } from "./viewers/frames.ts";
import { leave } from "./viewers/leaving.ts";

/** One session: every start of its process and every write to it passes through here, in order. */
export class Session extends DurableObject<Env> implements SessionForSandbox {
  /** Absent until the Sandbox has vouched for the session, so that a made-up id writes nothing. */
  #core: Core | undefined;
  #registration: Promise<Core> | undefined;
  #deleted = false;
  #callsInProgress = 0;

  constructor(ctx: DurableObjectState, env: Env) {
    super(ctx, env);
    ctx.setWebSocketAutoResponse(new WebSocketRequestResponsePair(PING, PONG));
    const state = ctx.storage.kv.get<SessionState>(STATE_KEY);
    this.#core = state && new Core(ctx, env, state);
    this.#core?.typing.recover();
  }

  call(address: SessionAddress, caller: Caller, name: keyof SessionCalls, argument: unknown): Promise<Result<unknown>> {
    return this.#serve(async () => {
      const core = await this.#registered(address);
      core.admit(caller);
      try {
        return await CALLS[name](core, caller, argument as never);
      } catch (error) {
        // An approval is found through the Sandbox's log, so it must be there before its id is given out.
        if (error instanceof BatonError && error.code === "APPROVAL_REQUIRED") await core.reporter.flush();
        throw error;
      }
    });
  }

  applyPolicy(address: SessionAddress, policy: Policy): Promise<Result<"resigned" | "erased" | undefined>> {
    return toResult(async () => {
      if (!this.#deleted) applyPolicy(this.#open(address), policy);
      if (!policy.deleted) return this.#resignIfUnused();
      this.#deleted = true;
      await this.#erase();
    });
  }

  cutLink(): Promise<Result<void>> {
    return toResult(() => this.#core && dropLink(this.#core, "Dial again"));
  }

  override async fetch(request: Request): Promise<Response> {
    const upgrade = readUpgrade<SessionUpgrade | RunUpgrade>(request);
    if (upgrade.kind === "feed") {
      const followed = await this.#serve(async () => acceptRunReader(await this.#registered(upgrade.address), upgrade));
      return followed.ok ? followed.value : errorResponse(followed.error);
    }
    const { 0: client, 1: server } = new WebSocketPair();
    const accepted = await this.#serve(async () => {
      const core = await this.#registered(upgrade.address);
      if (upgrade.kind === "viewer") return acceptViewer(core, server, upgrade);
      // The sidecar can dial before the news of its boot has arrived.
      if (core.state.policy.bootId !== upgrade.bootId) await this.#register(upgrade.address);
      if (core.state.policy.bootId !== upgrade.bootId)
        throw new BatonError("CONFLICT", "Another sidecar has this sandbox.");
      dropLink(core, "Replaced by a newer link");
      core.link.accept(server, Date.now());
    });
    if (!accepted.ok) return errorResponse(accepted.error);
    const headers = upgrade.kind === "viewer" ? { "sec-websocket-protocol": upgrade.protocol } : undefined;
    return new Response(null, { status: 101, webSocket: client, headers });
  }

  override webSocketMessage(socket: WebSocket, data: string | ArrayBuffer): void | Promise<void> {
    const core = this.#core;
    if (core?.link.is(socket)) return receiveFromLink(core, data);
    if (data === FEED_NEXT && core?.runs.feeds.holds(socket)) return core.runs.feeds.onNext(socket);
    const viewer = core?.roster.get(socket);
    const waiting = core && viewer && receiveFromViewer(core, viewer, data);
    // A frame that waits can outlive its socket.
    return waiting && this.#inProgress(waiting);
  }

  override webSocketClose(socket: WebSocket, code: number): void {
    const core = this.#core;
    if (core?.runs.feeds.holds(socket)) {
      runReaderClosed(core, socket);
      return;
    }
    core?.link.restore(socket);
    if (core?.link.is(socket)) dropLink(core, "Closed");
    const viewer = core?.roster.get(socket);
    if (core && viewer) leave(core, viewer, code === 1006 ? "dropped" : "left");
  }

  override webSocketError(socket: WebSocket): void {
    this.webSocketClose(socket, 1006);
  }

  override async alarm(): Promise<void> {
    const state = this.#core?.state;
    // A push from before the sandbox was deleted can come after it, and no other would follow to erase what it left.
    if (state && !state.registered && isBlank(state)) await this.#resignIfUnused();
    if (this.#core) await meetDeadlines(this.#core);
  }

  #serve<Value>(work: () => Promise<Value>): Promise<Result<Value>> {
    return this.#inProgress(toResult(work));
  }

  /** Keeps the session from resigning, and so from being erased, under work that will go on to use it. */
  #inProgress<Value>(work: Promise<Value>): Promise<Value> {
    this.#callsInProgress++;
    return work.finally(() => this.#callsInProgress--);
  }

  async #erase(): Promise<void> {
    this.#core?.reporter.stop();
    this.#core = undefined;
    await Promise.all([this.ctx.storage.deleteAlarm(), this.ctx.storage.deleteAll()]);
  }

  #resignIfUnused(): "resigned" | Promise<"erased"> | undefined {
    const core = this.#core;
    const serving = this.#callsInProgress > 0;
    if (!core || serving || this.ctx.getWebSockets().length > 0) return undefined;
    if (core.state.intents.length > 0 || summarise(core.state, 0, Date.now())?.state === "running") return undefined;
    if (isBlank(core.state)) return this.#erase().then(() => "erased");
    core.state.registered = false;
    core.save();
    return "resigned";
  }

  #open(address: SessionAddress): Core {
    if (this.#deleted) throw sandboxDeleted();
    this.#core ??= new Core(this.ctx, this.env, newState(address));
    return this.#core;
  }

  #registered(address: SessionAddress): Core | Promise<Core> {
    if (this.#core?.state.registered) return this.#core;
    this.#registration ??= this.#register(address).finally(() => {
      this.#registration = undefined;
    });
    return this.#registration;
  }

  async #register(address: SessionAddress): Promise<Core> {
    const policy = await callSandbox(this.env, address, (sandbox) => sandbox.register(address.sessionId));
    const core = this.#open(address);
    core.state.registered = true;
    applyPolicy(core, policy);
    return core;
  }
}
