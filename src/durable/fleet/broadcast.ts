import { MINUTE_MS, SECOND_MS } from "../../protocol/limits.ts";
import { log } from "../../protocol/log.ts";
import { Signal, within } from "../../protocol/waiting.ts";
import { type Alarm, retryDelayMs } from "../alarm.ts";
import { migrate } from "../schema.ts";
import { scalar } from "./sql.ts";

const TABLES = [
  "CREATE TABLE subscribers (id TEXT PRIMARY KEY, confirmed INTEGER NOT NULL) WITHOUT ROWID",
  "CREATE INDEX subscribers_by_confirmed ON subscribers (confirmed)",
  "CREATE TABLE changes (version INTEGER PRIMARY KEY, atMs INTEGER NOT NULL, change TEXT NOT NULL)",
];

const FAN_OUT = 32;
const DELIVERY_DEADLINE_MS = 15 * SECOND_MS;
const PENDING_NAMED_MAX = 100;
// Longer than a Worker trusts a key that it has checked, so that a newcomer hears of a key revoked just before it came.
const CHANGE_KEPT_MS = MINUTE_MS;

/** Stands for the version of a subscriber that wants no more, so that it is never behind. */
const RESIGNED = Number.MAX_SAFE_INTEGER;

export type Numbered<Change> = { version: number; change: Change };

/** One that has `resigned` gets no more until it subscribes again. One that is `erased` is not even recalled. */
export type Standing = "subscribed" | "resigned" | "erased";

type Audience<Change> = {
  /** Resolves once the subscriber has applied the changes. It may be called again with the same ones. */
  deliver(id: string, changes: Numbered<Change>[]): Promise<Standing>;
  /** Those to serve ahead of the others. */
  urgent(): string[];
};

/** Changes that every subscriber must get: stored, sent a few at a time, and retried until each has confirmed. */
export class Broadcast<Change> {
  readonly #sql: SqlStorage;
  readonly #alarm: Alarm;
  readonly #audience: Audience<Change>;
  readonly #progress = new Signal();
  /** The latest delivery to each subscriber, unless it has subscribed since, which outdates a resignation. */
  readonly #deliveries = new Map<string, object>();
  #version: number;
  #queue: string[] = [];
  #senders = 0;
  #retries = 0;

  constructor(storage: DurableObjectStorage, alarm: Alarm, audience: Audience<Change>) {
    migrate(storage, "broadcast", TABLES);
    this.#sql = storage.sql;
    this.#alarm = alarm;
    this.#audience = audience;
    this.#version = this.#sql
      .exec<{ version: number }>("SELECT IFNULL(MAX(version), 0) version FROM changes")
      .one().version;
  }

  get version(): number {
    return this.#version;
  }

  /** Adds a subscriber that knows everything so far. */
  subscribe(id: string): void {
    this.#deliveries.delete(id);
    const query =
      "INSERT INTO subscribers VALUES (?1, ?2) ON CONFLICT DO UPDATE SET confirmed = ?2 WHERE confirmed = ?3";
    this.#sql.exec(query, id, this.#version, RESIGNED);
  }

  /** Adds a subscriber that is owed a first delivery, even if nothing changes. */
  invite(id: string): void {
    this.#sql.exec("INSERT OR IGNORE INTO subscribers VALUES (?, -1)", id);
    this.#retryLater();
  }

  unsubscribe(id: string): void {
    this.#sql.exec("DELETE FROM subscribers WHERE id = ?", id);
  }

  /** Makes those that resigned get the next change too. */
  recallAll(): void {
    this.#sql.exec("UPDATE subscribers SET confirmed = ? WHERE confirmed = ?", this.#version, RESIGNED);
    this.#deliveries.clear();
  }

  publish(change: Change): number {
    const nowMs = Date.now();
    this.#sql.exec(
      "DELETE FROM changes WHERE atMs < ? AND version <= IFNULL((SELECT MIN(confirmed) FROM subscribers), version)",
      nowMs - CHANGE_KEPT_MS,
    );
    this.#sql.exec("INSERT INTO changes VALUES (?, ?, ?)", ++this.#version, nowMs, JSON.stringify(change));
    this.#retries = 0;
    this.#send();
    return this.#version;
  }

  /** Waits until all have this version, all were tried or time is up. Names the first of those that still lack it. */
  async settle(version: number, limitMs: number): Promise<string[]> {
    if (this.#senders === 0) this.#send();
    await this.#progress.until(limitMs, () => this.#senders === 0 || this.#behind(version, 1).length === 0);
    return this.#behind(version, PENDING_NAMED_MAX);
  }

  /** Brings one subscriber up to date, out of turn. */
  async catchUp(id: string): Promise<void> {
    const confirmed = this.#confirmed(id);
    if (confirmed !== undefined && confirmed < this.#version) await this.#deliver(id, confirmed);
  }

  /** Learns where a subscriber stands, by a delivery that may hold no change. Nothing if it takes too long. */
  async ask(id: string): Promise<Standing | undefined> {
    const confirmed = this.#confirmed(id);
    return confirmed === undefined ? "erased" : within(DELIVERY_DEADLINE_MS, this.#deliver(id, confirmed));
  }

  has(id: string): boolean {
    return this.#confirmed(id) !== undefined;
  }

  #confirmed(id: string): number | undefined {
    return scalar(this.#sql, "SELECT confirmed FROM subscribers WHERE id = ?", id);
  }

  async #deliver(id: string, confirmed: number): Promise<Standing> {
    const version = this.#version;
    const changes = this.#sql
      .exec<{ version: number; change: string }>("SELECT * FROM changes WHERE version > ?", confirmed)
      .toArray()
      .map((stored) => ({ version: stored.version, change: JSON.parse(stored.change) as Change }));
    this.#deliveries.set(id, changes);
    const answer = await this.#audience.deliver(id, changes);
    const latest = this.#deliveries.get(id) === changes && this.#deliveries.delete(id);
    const standing = latest ? answer : "subscribed";
    const advance = "UPDATE subscribers SET confirmed = ?1 WHERE id = ?2 AND confirmed < ?1";
    if (standing === "erased") this.unsubscribe(id);
    else this.#sql.exec(advance, standing === "resigned" ? RESIGNED : version, id);
    return standing;
  }

  async onAlarm(): Promise<void> {
    this.#retries = this.#behind(this.#version, 1).length === 0 ? 0 : this.#retries + 1;
    if (this.#retries > 0) this.#retryLater();
    await this.settle(this.#version, DELIVERY_DEADLINE_MS);
  }

  #behind(version: number, limit: number): string[] {
    const rows = this.#sql.exec<{ id: string }>(
      "SELECT id FROM subscribers WHERE confirmed < ? LIMIT ?",
      version,
      limit,
    );
    return rows.toArray().map(({ id }) => id);
  }

  #retryLater(): void {
    this.#alarm.ringBy(Date.now() + retryDelayMs(this.#retries));
  }

  #send(): void {
    const behind = this.#behind(this.#version, -1);
    if (behind.length === 0) return;
    // The alarm is set first, so that an eviction in the middle loses nothing.
    this.#retryLater();
    this.#queue = [...new Set([...this.#audience.urgent(), ...behind])].reverse();
    while (this.#senders < FAN_OUT && this.#queue.length > 0) void this.#drain();
  }

  async #drain(): Promise<void> {
    this.#senders++;
    for (let id = this.#queue.pop(); id !== undefined; id = this.#queue.pop()) {
      try {
        await within(DELIVERY_DEADLINE_MS, this.catchUp(id));
      } catch (error) {
        log("warn", "A push was not confirmed, and will be retried", { to: id, error: String(error) });
      }
      this.#progress.notify();
    }
    this.#senders--;
    this.#progress.notify();
  }
}
