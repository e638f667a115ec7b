import { DurableObject } from "cloudflare:workers";
import type { Caller, Revocation } from "../../protocol/caller.ts";
import type { GrantInfo, RevocationAnswer, RotatedToken } from "../../protocol/credentials.ts";
import { BatonError, errorResponse } from "../../protocol/errors.ts";
import { actor, type EventPage, type EventQuery, type SessionSummary } from "../../protocol/events.ts";
import type { Environment } from "../../protocol/fields.ts";
import { REDIAL_GRACE_MS } from "../../protocol/limits.ts";
import { readUpgrade } from "../../protocol/objects.ts";
import { type Result, toResult } from "../../protocol/result.ts";
import type { RunProfile } from "../../protocol/runs.ts";
import type { EnvironmentRequest, SandboxInfo } from "../../protocol/sandboxes.ts";
import { PING, PONG } from "../../protocol/terminal-frames.ts";
import type { TokenCaller } from "../../protocol/tokens.ts";
import { type Forward, readForward } from "../../proxy/forward.ts";
import { Alarm } from "../alarm.ts";
import type { Policy, Report, SandboxForSession } from "../contracts.ts";
import { callSession, type Env } from "../env.ts";
import type { SandboxSeed } from "../fleet/contracts.ts";
import type { FeedUpgrade } from "../fleet/feeds.ts";
import { badGrant, type Refusal, type TokenOrder } from "./authority.ts";
import { requireOpenForStarts } from "./launches.ts";
import { Lifecycle, type Orders } from "./lifecycle.ts";
import { badSidecarToken, type SidecarCredential } from "./link.ts";
import { describe, noSuchSandbox, type SandboxRecord } from "./record.ts";
import type { Reserved, RunReservation } from "./run-index.ts";
import { reveal } from "./sidecar-token.ts";
import { RECORD_KEY, SandboxState } from "./state.ts";

const ENDED_SESSIONS_LISTED = 1000;

export type SandboxUpgrade = ({ kind: "link" } & SidecarCredential) | FeedUpgrade;

/** One sandbox. Each method finds out whether it exists and the caller may still ask, and hands on to a part. */
export class Sandbox extends DurableObject<Env> implements SandboxForSession {
  #alarm!: Alarm;
  #sandbox: Lifecycle | undefined;

  constructor(ctx: DurableObjectState, env: Env) {
    super(ctx, env);
    ctx.setWebSocketAutoResponse(new WebSocketRequestResponsePair(PING, PONG));
    void ctx.blockConcurrencyWhile(async () => {
      this.#alarm = new Alarm(ctx.storage, await ctx.storage.getAlarm());
      const record = ctx.storage.kv.get<SandboxRecord>(RECORD_KEY);
      if (record) this.#sandbox = new Lifecycle(new SandboxState(ctx, env, this.#alarm, record));
    });
  }

  #existing(caller?: Caller): Lifecycle {
    const sandbox = this.#sandbox;
    if (!sandbox || sandbox.state.record.deleted) throw noSuchSandbox();
    if (caller) sandbox.state.revocations.check(caller);
    return sandbox;
  }

  #serve<Value>(
    caller: Caller | undefined,
    work: (sandbox: Lifecycle) => Value | Promise<Value>,
  ): Promise<Result<Value>> {
    return toResult(() => work(this.#existing(caller)));
  }

  // The Account's call.

  /** Creates the sandbox if need be, and answers once its sessions have confirmed the account's revocations. */
  adopt(seed: SandboxSeed, orders: Orders): Promise<Result<RevocationAnswer>> {
    return toResult(() => {
      this.#sandbox ??= Lifecycle.create(this.ctx, this.env, this.#alarm, seed, orders);
      this.#sandbox.obey(orders);
      return this.#sandbox.state.settle();
    });
  }

  // The Worker's calls.

  /** The first sidecar token, for as long as it is the sandbox's token. */
  firstToken(): Promise<Result<string | undefined>> {
    return this.#serve(undefined, ({ state: { record } }) =>
      record.token.rotated ? undefined : reveal(this.env.BATON_ROOT_KEY, record.address, record.token),
    );
  }

  issue(caller: Caller, order: TokenOrder): Promise<Result<{ info: SandboxInfo; issued: TokenCaller }>> {
    return this.#serve(caller, ({ state, authority }) => ({
      info: describe(state.record),
      issued: authority.issue(caller.keyId, order),
    }));
  }

  remove(caller: Caller): Promise<Result<RevocationAnswer>> {
    return toResult(async () => {
      const sandbox = this.#sandbox;
      if (!sandbox) throw noSuchSandbox();
      sandbox.state.revocations.check(caller);
      sandbox.delete(actor(caller), "requested");
      const [answer] = await Promise.all([sandbox.state.settle(), sandbox.state.upstream.flush()]);
      return answer;
    });
  }

  pause(caller: Caller, paused: boolean): Promise<Result<RevocationAnswer>> {
    return this.#serve(caller, (sandbox) => {
      sandbox.pause(actor(caller), paused);
      return sandbox.state.settle();
    });
  }

  drain(caller: Caller): Promise<Result<SandboxInfo>> {
    return this.#serve(caller, (sandbox) => {
      sandbox.drain(actor(caller));
      return describe(sandbox.state.record);
    });
  }

  /** With `"IGNORE"` variables that are already set stay, so that a repeated create does not undo a later change. */
  setEnvironment(caller: Caller, request: EnvironmentRequest, onConflict: "REPLACE" | "IGNORE"): Promise<Result<void>> {
    return this.#serve(caller, async ({ state }) => {
      const { env, sessionId } = request;
      const sealed = await state.environments.seal(env);
      this.#existing(caller);
      state.environments.put(sessionId, sealed, onConflict);
      if (onConflict === "IGNORE") return;
      state.note("environment.set", { ...actor(caller), sessionId, data: { count: Object.keys(env).length } });
    });
  }

  revoke(caller: Caller, target: Pick<Revocation, "kind" | "value">): Promise<Result<RevocationAnswer>> {
    return this.#serve(caller, ({ state, authority }) => {
      authority.revoke({ ...target, by: actor(caller) });
      return state.settle();
    });
  }

  rotateSidecarToken(caller: Caller, cut: boolean): Promise<Result<RotatedToken>> {
    return this.#serve(caller, ({ authority }) => authority.rotateSidecarToken(actor(caller), cut));
  }

  addGrant(caller: Caller, info: GrantInfo, hash: string): Promise<Result<void>> {
    return this.#serve(caller, ({ authority }) => authority.addGrant(caller, info, hash));
  }

  grants(caller: Caller): Promise<Result<GrantInfo[]>> {
    return this.#serve(caller, ({ state }) => state.grants.list(Date.now()));
  }

  exchangeGrant(grantId: string, hash: string): Promise<Result<{ caller: TokenCaller; grant: GrantInfo }>> {
    return toResult(() => {
      if (!this.#sandbox) throw badGrant();
      return this.#sandbox.authority.exchange(grantId, hash);
    });
  }

  noteRefusal(caller: Caller, refusal: Refusal): Promise<Result<void>> {
    return this.#serve(undefined, ({ authority }) => authority.noteRefusal(caller, refusal));
  }

  events(caller: Caller, query: EventQuery): Promise<Result<EventPage>> {
    return this.#serve(caller, ({ state }) => state.events.page(query));
  }

  /** A session's token sees only its own session. */
  sessions(caller: Caller): Promise<Result<SessionSummary[]>> {
    return this.#serve(caller, ({ state }) => {
      const own = caller.token?.sessionId;
      if (own === undefined) return state.sessions.recent(ENDED_SESSIONS_LISTED);
      const summary = state.sessions.get(state.record.address.sandboxId, own);
      return summary ? [summary] : [];
    });
  }

  /** A run that was refused leaves its id reserved, so another session's claim to it is first put to that session. */
  reserveRun(caller: Caller, wanted: RunReservation): Promise<Result<Reserved>> {
    return this.#serve(caller, async ({ state }) => {
      const held = state.runs.find(wanted.executionId);
      if (held && held.sessionId !== wanted.sessionId) {
        const address = { ...state.record.address, sessionId: held.sessionId };
        const ceded = await callSession(this.env, address, (session) => session.call(address, caller, "cedeRun", held));
        this.#existing(caller);
        if (ceded) state.runs.transfer(held, wanted.sessionId);
      }
      return state.runs.reserve(wanted, state.record.backends);
    });
  }

  sessionOfRun(caller: Caller, executionId: string): Promise<Result<string>> {
    return this.#serve(caller, ({ state }) => state.runs.sessionOf(executionId));
  }

  cacheProfile(caller: Caller, profile: RunProfile): Promise<Result<string>> {
    return this.#serve(caller, ({ state }) => state.runs.cacheProfile(profile));
  }

  admitSessionLink(credential: SidecarCredential, sessionId: string): Promise<Result<void>> {
    return toResult(async () => {
      if (!this.#sandbox) throw badSidecarToken();
      // The Session must know of this boot before it sees its link. The token is checked again after that wait.
      this.#sandbox.link.admitSessionLink(credential, sessionId);
      await this.#sandbox.state.pushes.catchUp(sessionId);
      this.#sandbox.link.admitSessionLink(credential, sessionId);
    });
  }

  // The Sessions' calls.

  register(sessionId: string): Promise<Result<Policy>> {
    return this.#serve(undefined, ({ state, newcomers }) => {
      newcomers.subscribe(sessionId);
      return state.policy(state.revocations.all());
    });
  }

  requestLink(sessionId: string): Promise<Result<void>> {
    return this.#serve(undefined, ({ link }) => link.dial(sessionId));
  }

  admitLaunch(sessionId: string): Promise<Result<Environment>> {
    return this.#serve(undefined, async ({ state, launches }) => {
      const env = await state.environments.forLaunch(sessionId);
      this.#existing();
      launches.admit(sessionId);
      return env;
    });
  }

  report(sessionId: string, report: Report): Promise<Result<void>> {
    return this.#serve(undefined, ({ launches }) => launches.report(sessionId, report));
  }

  // The runtime's calls.

  override async fetch(request: Request): Promise<Response> {
    const forward = readForward(request);
    const result = await toResult(() => (forward ? this.#forward(request, forward) : this.#upgrade(request)));
    return result.ok ? result.value : errorResponse(result.error);
  }

  async #forward(request: Request, forward: Forward): Promise<Response> {
    const { state, link } = this.#existing(forward.caller);
    if (!link.tunnel && forward.deadlineMs >= REDIAL_GRACE_MS) {
      await link.awaitRedial();
      this.#existing(forward.caller);
    }
    if (forward.starts) requireOpenForStarts(state);
    if (!link.tunnel) throw new BatonError("NOT_READY", "The sandbox's sidecar is offline. Start it, and try again.");
    return link.tunnel.fetch(request, forward);
  }

  async #upgrade(request: Request): Promise<Response> {
    const upgrade = readUpgrade<SandboxUpgrade>(request);
    if (upgrade.kind === "feed") return this.#existing(upgrade.caller).state.feeds.accept(upgrade);
    if (!this.#sandbox) throw badSidecarToken();
    const response = await this.#sandbox.link.accept(upgrade);
    this.#sandbox.watchPresence();
    return response;
  }

  override webSocketMessage(socket: WebSocket, message: string | ArrayBuffer): void {
    const { state, link } = this.#sandbox as Lifecycle;
    if (typeof message === "string" && state.feeds.holds(socket)) state.feeds.onNext(socket);
    else link.onMessage(socket, message);
  }

  override webSocketClose(socket: WebSocket): void {
    this.#sandbox?.link.onClose(socket);
    socket.close();
  }

  override webSocketError(socket: WebSocket): void {
    this.#sandbox?.link.onClose(socket);
  }

  override async alarm(): Promise<void> {
    this.#alarm.rang();
    await this.#sandbox?.onAlarm();
  }
}
