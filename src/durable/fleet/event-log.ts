import type { EventPage, EventQuery, FeedEvent } from "../../protocol/events.ts";
import { DAY_MS } from "../../protocol/limits.ts";
import { migrate } from "../schema.ts";
import type { Alarm } from "./alarm.ts";
import { matching, scalar } from "./sql.ts";

const TABLES = [
  `CREATE TABLE events (id INTEGER PRIMARY KEY, storedAtMs INTEGER NOT NULL, type TEXT NOT NULL,
     sandboxId TEXT NOT NULL, sessionId TEXT, tokenId TEXT, subject TEXT, event TEXT NOT NULL)`,
  "CREATE INDEX events_by_session ON events (sessionId) WHERE sessionId IS NOT NULL",
  "CREATE INDEX events_by_token ON events (tokenId) WHERE tokenId IS NOT NULL",
];

const EVENTS_KEPT_MAX = 1_000_000;
const TRIM_EVERY_EVENTS = 1000;
const DROPPED_KEY = "events:dropped";

export type NewEvent = Omit<FeedEvent, "id">;

/** Numbered events, of which only the oldest are ever removed. */
export class EventLog {
  readonly #storage: DurableObjectStorage;
  readonly #alarm: Alarm;
  readonly #retentionMs: number;
  #lastId: number;
  #droppedThroughId: number;

  constructor(storage: DurableObjectStorage, alarm: Alarm, retentionMs: number) {
    migrate(storage, "events", TABLES);
    this.#storage = storage;
    this.#alarm = alarm;
    this.#retentionMs = retentionMs;
    this.#droppedThroughId = storage.kv.get<number>(DROPPED_KEY) ?? 0;
    this.#lastId = scalar(storage.sql, "SELECT MAX(id) FROM events") ?? this.#droppedThroughId;
  }

  get lastId(): number {
    return this.#lastId;
  }

  append(event: NewEvent): void {
    const nowMs = Date.now();
    const { type, sandboxId, sessionId = null, tokenId = null, subject = null } = event;
    const row = [++this.#lastId, nowMs, type, sandboxId, sessionId, tokenId, subject, JSON.stringify(event)];
    this.#storage.sql.exec("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?)", ...row);
    if (this.#lastId % TRIM_EVERY_EVENTS === 0) this.#dropThrough(this.#lastId - EVENTS_KEPT_MAX);
    this.#alarm.ringBy(nowMs + this.#retentionMs + DAY_MS);
  }

  page({ since, last, limit, sandboxId, sessionId, tokenId, subject, type }: EventQuery): EventPage {
    const { sql } = this.#storage;
    const { clause, values } = matching({ sandboxId, sessionId, tokenId, subject, type });
    const beforeLast = `SELECT id FROM events WHERE TRUE${clause} ORDER BY id DESC LIMIT 1 OFFSET ?`;
    const after = since === "now" ? this.#lastId : (since ?? (last && scalar(sql, beforeLast, ...values, last)) ?? 0);
    const query = `SELECT id, event FROM events WHERE id > ?${clause} ORDER BY id LIMIT ?`;
    const rows = sql.exec<{ id: number; event: string }>(query, after, ...values, limit + 1).toArray();
    const events = rows.slice(0, limit).map(({ id, event }): FeedEvent => ({ id, ...JSON.parse(event) }));
    const more = rows.length > limit;
    const page = { events, cursor: more ? (events.at(-1) as FeedEvent).id : this.#lastId, more };
    // A cursor from the future belongs to some other log, such as one from before the state was wiped.
    const gap = (after > 0 && after < this.#droppedThroughId) || after > this.#lastId;
    return gap ? { ...page, gap } : page;
  }

  /** Drops what has outlived the retention. It comes back a day late, to drop a day's events at a time. */
  onAlarm(): void {
    const query = "SELECT id, storedAtMs FROM events WHERE storedAtMs > ? ORDER BY id LIMIT 1";
    const [kept] = this.#storage.sql.exec<{ id: number; storedAtMs: number }>(query, Date.now() - this.#retentionMs);
    this.#dropThrough(kept ? kept.id - 1 : this.#lastId);
    if (kept) this.#alarm.ringBy(kept.storedAtMs + this.#retentionMs + DAY_MS);
  }

  erase(): void {
    this.#dropThrough(this.#lastId);
  }

  #dropThrough(id: number): void {
    if (id <= this.#droppedThroughId) return;
    this.#storage.sql.exec("DELETE FROM events WHERE id <= ?", id);
    this.#storage.kv.put(DROPPED_KEY, id);
    this.#droppedThroughId = id;
  }
}
