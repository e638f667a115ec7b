import type { RevocationAnswer } from "../../protocol/credentials.ts";
import { BatonError } from "../../protocol/errors.ts";
import { DAY_MS, SECOND_MS } from "../../protocol/limits.ts";
import type { Alarm } from "../alarm.ts";
import { callSandbox, type Env, settingsOf } from "../env.ts";
import { Broadcast, type Numbered, type Standing } from "../fleet/broadcast.ts";
import type { RevocationOrder, SandboxNews, SandboxSeed } from "../fleet/contracts.ts";
import { EventLog } from "../fleet/event-log.ts";
import { Feeds } from "../fleet/feeds.ts";
import { SessionIndex } from "../fleet/session-index.ts";
import { describe, unlinkedRecord } from "../sandbox/record.ts";
import { Keys } from "./keys.ts";
import { type CreateRequest, Roster } from "./roster.ts";

const SETTLE_MS = 20 * SECOND_MS;

/** All that an Account stores. Making one creates the tables, so there is none for an account that does not exist. */
export class Fleet {
  readonly keys: Keys;
  readonly roster: Roster;
  readonly sessions: SessionIndex;
  readonly events: EventLog;
  readonly feeds: Feeds;
  readonly #env: Env;
  readonly #retentionMs: number;
  readonly #pushes: Broadcast<RevocationOrder>;

  constructor(ctx: DurableObjectState, env: Env, alarm: Alarm) {
    this.#env = env;
    this.#retentionMs = settingsOf(env).BATON_EVENT_RETENTION_DAYS * DAY_MS;
    this.keys = new Keys(ctx.storage);
    this.roster = new Roster(ctx.storage);
    this.sessions = new SessionIndex(ctx.storage, { filtered: true });
    this.events = new EventLog(ctx.storage, alarm, { retentionMs: this.#retentionMs, source: "sandboxId" });
    this.feeds = new Feeds(ctx, this.events);
    this.#pushes = new Broadcast(ctx.storage, alarm, {
      deliver: (sandboxId, orders) => this.#push(sandboxId, orders),
      urgent: () => this.roster.runningIds(),
    });
  }

  /** Gives the id of the sandbox that this request made, now or before. */
  async create(seed: SandboxSeed, request: CreateRequest): Promise<string> {
    let sandboxId = this.roster.madeBy(request);
    if (sandboxId === undefined) {
      sandboxId = seed.address.sandboxId;
      this.roster.add(seed, describe(unlinkedRecord(seed)), request, settingsOf(this.#env).BATON_MAX_SANDBOXES);
      // The Sandbox is made by its first push, so a create that is cut short is finished by the alarm.
      this.#pushes.invite(sandboxId);
    }
    await this.#pushes.catchUp(sandboxId);
    return sandboxId;
  }

  receive(news: SandboxNews): void {
    const { sandboxId, info } = news;
    const lastEventId = this.roster.lastEventId(sandboxId);
    if (lastEventId === undefined) return;
    for (const { id, ...event } of news.events) if (id > lastEventId) this.events.append(event);
    if (info) {
      this.roster.update(news, info);
      for (const summary of news.sessions) this.sessions.put(sandboxId, summary);
    } else {
      this.roster.remove(sandboxId);
      this.sessions.dropSandbox(sandboxId);
      this.#pushes.unsubscribe(sandboxId);
    }
    this.feeds.publish();
  }

  async revoke(order: RevocationOrder): Promise<RevocationAnswer> {
    const pendingSandboxes = await this.#pushes.settle(this.#pushes.publish(order), SETTLE_MS);
    return { complete: pendingSandboxes.length === 0, pendingSandboxes };
  }

  async onAlarm(): Promise<void> {
    this.events.onAlarm();
    this.sessions.dropEndedBefore(Date.now() - this.#retentionMs);
    await this.#pushes.onAlarm();
  }

  async #push(sandboxId: string, orders: Numbered<RevocationOrder>[]): Promise<Standing> {
    const seed = this.roster.seed(sandboxId) as SandboxSeed;
    const { complete } = await callSandbox(this.#env, seed.address, (sandbox) => sandbox.adopt(seed, orders));
    if (!complete) throw new BatonError("NOT_READY", "Some of the sandbox's sessions have not answered. Try again.");
    return "subscribed";
  }
}
