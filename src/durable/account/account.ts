import { DurableObject } from "cloudflare:workers";
import type { Caller, Revocation } from "../../protocol/caller.ts";
import type { AccountInfo, KeyInfo, RevocationAnswer } from "../../protocol/credentials.ts";
import { BatonError, errorResponse } from "../../protocol/errors.ts";
import { actor, type EventPage, type EventQuery, type SessionPage, type SessionQuery } from "../../protocol/events.ts";
import { readUpgrade } from "../../protocol/objects.ts";
import { type Result, toResult } from "../../protocol/result.ts";
import type { Backend } from "../../protocol/sandbox-link.ts";
import type { SandboxList, SandboxQuery } from "../../protocol/sandboxes.ts";
import { PING, PONG } from "../../protocol/terminal-frames.ts";
import { Alarm } from "../alarm.ts";
import type { Env } from "../env.ts";
import type { SandboxNews, SandboxSeed } from "../fleet/contracts.ts";
import type { FeedUpgrade } from "../fleet/feeds.ts";
import { revoked } from "../revocations.ts";
import { Fleet } from "./fleet.ts";
import { type KeyKind, type NewKey, unknownKey } from "./keys.ts";
import type { CreateRequest } from "./roster.ts";

const FORMAT_KEY = "format";
const ACCOUNT_PREFIX = "account:";

/** One account. The root key's own account also lists the others. */
export class Account extends DurableObject<Env> {
  #alarm!: Alarm;
  #fleet: Fleet | undefined;

  constructor(ctx: DurableObjectState, env: Env) {
    super(ctx, env);
    ctx.setWebSocketAutoResponse(new WebSocketRequestResponsePair(PING, PONG));
    void ctx.blockConcurrencyWhile(async () => {
      this.#alarm = new Alarm(ctx.storage, await ctx.storage.getAlarm());
      if (ctx.storage.kv.get(FORMAT_KEY)) this.#fleet = new Fleet(ctx, env, this.#alarm);
    });
  }

  /** A Worker trusts a key for a few seconds after it last asked, so it is checked again here. */
  #serve<Value>(caller: Caller, work: (fleet: Fleet) => Value | Promise<Value>): Promise<Result<Value>> {
    return toResult(() => {
      if (!this.#fleet) {
        this.ctx.storage.kv.put(FORMAT_KEY, 1);
        this.#fleet = new Fleet(this.ctx, this.env, this.#alarm);
      }
      if (this.#fleet.keys.isRevoked(caller.keyId)) throw revoked();
      return work(this.#fleet);
    });
  }

  #verified(kind: KeyKind, id: string, hash: string): Fleet {
    if (!this.#fleet) throw unknownKey(kind);
    this.#fleet.keys.verify(kind, id, hash);
    return this.#fleet;
  }

  verifyKey(id: string, hash: string): Promise<Result<void>> {
    return toResult(() => void this.#verified("key", id, hash));
  }

  addAccount(caller: Caller, info: AccountInfo): Promise<Result<void>> {
    return this.#serve(caller, () => this.ctx.storage.kv.put(ACCOUNT_PREFIX + info.id, info));
  }

  accounts(caller: Caller): Promise<Result<AccountInfo[]>> {
    return this.#serve(caller, () => {
      const entries = this.ctx.storage.kv.list<AccountInfo>({ prefix: ACCOUNT_PREFIX });
      return Array.from(entries, ([, info]) => info).sort((a, b) => a.createdAt.localeCompare(b.createdAt));
    });
  }

  requireAccount(caller: Caller, id: string): Promise<Result<void>> {
    return this.#serve(caller, () => {
      if (!this.ctx.storage.kv.get(ACCOUNT_PREFIX + id)) throw new BatonError("NOT_FOUND", "There is no such account.");
    });
  }

  addKey(caller: Caller, key: NewKey): Promise<Result<void>> {
    return this.#serve(caller, ({ keys }) => keys.add(key, caller.keyId));
  }

  keys(caller: Caller, kind: KeyKind): Promise<Result<KeyInfo[]>> {
    return this.#serve(caller, ({ keys }) => keys.list(kind));
  }

  revokeKey(caller: Caller, kind: KeyKind, id: string): Promise<Result<RevocationAnswer>> {
    return this.#serve(caller, (fleet) => {
      fleet.keys.revoke(kind, id);
      if (kind === "join") return { complete: true };
      fleet.feeds.cut(({ keyId }) => keyId === id, revoked().failure);
      return fleet.revoke({ kind, value: id, by: actor(caller) });
    });
  }

  revoke(caller: Caller, target: Pick<Revocation, "kind" | "value">): Promise<Result<RevocationAnswer>> {
    return this.#serve(caller, (fleet) => fleet.revoke({ ...target, by: actor(caller) }));
  }

  createSandbox(caller: Caller, seed: SandboxSeed, request: CreateRequest): Promise<Result<string>> {
    return this.#serve(caller, (fleet) => fleet.create(seed, request));
  }

  join(id: string, hash: string, seed: SandboxSeed, request: CreateRequest): Promise<Result<string>> {
    return toResult(() => this.#verified("join", id, hash).create(seed, request));
  }

  sandboxes(caller: Caller, query: SandboxQuery): Promise<Result<SandboxList>> {
    return this.#serve(caller, ({ roster }) => roster.list(query));
  }

  backends(caller: Caller, sandboxId: string | undefined): Promise<Result<Backend[]>> {
    return this.#serve(caller, ({ roster }) => roster.backends(sandboxId));
  }

  sessions(caller: Caller, query: SessionQuery): Promise<Result<SessionPage>> {
    return this.#serve(caller, ({ sessions, events }) => ({ ...sessions.page(query), eventCursor: events.lastId }));
  }

  events(caller: Caller, query: EventQuery): Promise<Result<EventPage>> {
    return this.#serve(caller, ({ events }) => events.page(query));
  }

  receive(news: SandboxNews): Promise<Result<void>> {
    return toResult(() => this.#fleet?.receive(news));
  }

  override async fetch(request: Request): Promise<Response> {
    const upgrade = readUpgrade<FeedUpgrade>(request);
    const result = await this.#serve(upgrade.caller, ({ feeds }) => feeds.accept(upgrade));
    return result.ok ? result.value : errorResponse(result.error);
  }

  override webSocketMessage(socket: WebSocket): void {
    this.#fleet?.feeds.onNext(socket);
  }

  override webSocketClose(socket: WebSocket): void {
    socket.close();
  }

  override async alarm(): Promise<void> {
    this.#alarm.rang();
    await this.#fleet?.onAlarm();
  }
}
