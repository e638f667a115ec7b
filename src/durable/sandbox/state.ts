import type { Revocation } from "../../protocol/caller.ts";
import type { RevocationAnswer } from "../../protocol/credentials.ts";
import type { LogEvent } from "../../protocol/events.ts";
import { isoTime } from "../../protocol/fields.ts";
import { DAY_MS, SECOND_MS } from "../../protocol/limits.ts";
import type { Settings } from "../../protocol/settings.ts";
import type { Alarm } from "../alarm.ts";
import type { Policy } from "../contracts.ts";
import { callSession, type Env, settingsOf } from "../env.ts";
import { Broadcast, type Numbered, type Standing } from "../fleet/broadcast.ts";
import { EventLog } from "../fleet/event-log.ts";
import { Feeds } from "../fleet/feeds.ts";
import { SessionIndex } from "../fleet/session-index.ts";
import { Revocations } from "../revocations.ts";
import { Environments } from "./environment.ts";
import { Grants } from "./grants.ts";
import type { SandboxRecord } from "./record.ts";
import { RunIndex } from "./run-index.ts";
import { Upstream } from "./upstream.ts";

export const RECORD_KEY = "sandbox";
const SETTLE_MS = 8 * SECOND_MS;

/** Every push carries the present policy. A change holds only what that leaves out. */
type PolicyChange = { revocation?: Revocation; cutLinks?: true };

/** All that a Sandbox stores. Making one creates the tables, so there is none for a sandbox that does not exist. */
export class SandboxState {
  readonly ctx: DurableObjectState;
  readonly env: Env;
  readonly settings: Settings;
  readonly alarm: Alarm;
  readonly revocations: Revocations;
  readonly events: EventLog;
  readonly feeds: Feeds;
  readonly sessions: SessionIndex;
  readonly environments: Environments;
  readonly grants: Grants;
  readonly runs: RunIndex;
  readonly pushes: Broadcast<PolicyChange>;
  readonly upstream: Upstream;
  #record: SandboxRecord;

  constructor(ctx: DurableObjectState, env: Env, alarm: Alarm, record: SandboxRecord) {
    this.ctx = ctx;
    this.env = env;
    this.settings = settingsOf(env);
    this.alarm = alarm;
    this.#record = record;
    this.revocations = new Revocations(ctx.storage);
    this.events = new EventLog(ctx.storage, alarm, { retentionMs: this.retentionMs, source: "sessionId" });
    this.feeds = new Feeds(ctx, this.events);
    this.sessions = new SessionIndex(ctx.storage);
    this.environments = new Environments(ctx.storage, env);
    this.grants = new Grants(ctx.storage);
    this.runs = new RunIndex(ctx.storage);
    this.pushes = new Broadcast(ctx.storage, alarm, {
      deliver: (sessionId, changes) => this.#push(sessionId, changes),
      urgent: () => this.sessions.liveIds(),
    });
    this.upstream = new Upstream(this);
  }

  get record(): Readonly<SandboxRecord> {
    return this.#record;
  }

  get retentionMs(): number {
    return this.settings.BATON_EVENT_RETENTION_DAYS * DAY_MS;
  }

  update(changes: Partial<SandboxRecord>): void {
    this.#record = { ...this.#record, ...changes, revision: this.#record.revision + 1 };
    this.ctx.storage.kv.put(RECORD_KEY, this.#record);
    void this.upstream.flush();
  }

  /** Logs an act of the Sandbox's own, in the same transaction as the act. */
  note(type: string, details: Partial<Omit<LogEvent, "type" | "at">> = {}): void {
    this.append([{ type, at: isoTime(Date.now()), data: {}, ...details }]);
  }

  append(events: readonly LogEvent[]): void {
    const { sandboxId } = this.#record.address;
    for (const event of events) this.events.append({ ...event, sandboxId });
    this.feeds.publish();
    void this.upstream.flush();
  }

  policy(revocations: Revocation[]): Policy {
    const { bootId, paused, deleted } = this.#record;
    return { version: this.pushes.version, bootId, paused, deleted, revocations };
  }

  /** Waits for the sessions to confirm every change so far. */
  async settle(): Promise<RevocationAnswer> {
    const pendingSessions = await this.pushes.settle(this.pushes.version, SETTLE_MS);
    return { complete: pendingSessions.length === 0, pendingSessions };
  }

  async #push(sessionId: string, changes: Numbered<PolicyChange>[]): Promise<Standing> {
    const address = { ...this.#record.address, sessionId };
    const policy = this.policy(changes.flatMap(({ change }) => change.revocation ?? []));
    const answer = await callSession(this.env, address, (session) => session.applyPolicy(address, policy));
    if (policy.deleted) this.pushes.unsubscribe(sessionId);
    else if (changes.some(({ change }) => change.cutLinks)) {
      await callSession(this.env, address, (session) => session.cutLink());
    }
    return answer ?? "subscribed";
  }
}
