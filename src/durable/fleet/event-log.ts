import type { EventPage, EventQuery, FeedEvent } from "../../protocol/events.ts";
import { DAY_MS } from "../../protocol/limits.ts";
import type { Alarm } from "../alarm.ts";
import { migrate } from "../schema.ts";
import { matching, scalar } from "./sql.ts";

const TABLES = [
  `CREATE TABLE events (id INTEGER PRIMARY KEY, storedAtMs INTEGER NOT NULL, type TEXT NOT NULL,
     sandboxId TEXT NOT NULL, sessionId TEXT, tokenId TEXT, subject TEXT, event TEXT NOT NULL)`,
  "CREATE INDEX events_by_session ON events (sessionId) WHERE sessionId IS NOT NULL",
  "CREATE INDEX events_by_token ON events (tokenId) WHERE tokenId IS NOT NULL",
  `CREATE INDEX events_by_subject ON events (subject) WHERE subject IS NOT NULL;
   CREATE INDEX events_by_type ON events (type);
   CREATE TABLE thinned (source TEXT PRIMARY KEY, throughId INTEGER NOT NULL) WITHOUT ROWID`,
];
const BY_SANDBOX = ["CREATE INDEX events_by_sandbox ON events (sandboxId)"];

const KEPT = { inAll: 1_000_000, ofOneSource: 100_000 };
const TRIM_EVERY_EVENTS = 1000;
const DROPPED_KEY = "events:dropped";
const REMOVED_KEY = "events:removed";

export type NewEvent = Omit<FeedEvent, "id">;

type Options = {
  retentionMs: number;
  /** Who shares the log. Each has only a part of it, so that a flood from one cannot push out the others' events. */
  source: "sandboxId" | "sessionId";
  kept?: typeof KEPT;
};

/** Numbered events. Only the oldest are ever removed: those of the whole log, or those of one source. */
export class EventLog {
  readonly #storage: DurableObjectStorage;
  readonly #alarm: Alarm;
  readonly #retentionMs: number;
  readonly #source: Options["source"];
  readonly #kept: typeof KEPT;
  #lastId: number;
  #droppedThroughId: number;

  constructor(storage: DurableObjectStorage, alarm: Alarm, { retentionMs, source, kept = KEPT }: Options) {
    migrate(storage, "events", TABLES);
    if (source === "sandboxId") migrate(storage, "events-by-sandbox", BY_SANDBOX);
    this.#source = source;
    this.#kept = kept;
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
    if (this.#lastId % TRIM_EVERY_EVENTS === 0) this.#trim(event[this.#source]);
    this.#alarm.ringBy(nowMs + this.#retentionMs + DAY_MS);
  }

  page({ since, last, limit, ...filters }: EventQuery): EventPage {
    const { sandboxId, sessionId, tokenId, subject, type } = filters;
    const { sql } = this.#storage;
    const { clause, values } = matching(
      this.#source === "sandboxId"
        ? { tokenId, sessionId, subject, sandboxId, type }
        : { tokenId, sessionId, subject, type, sandboxId },
    );
    const beforeLast = `SELECT id FROM events WHERE TRUE${clause} ORDER BY id DESC LIMIT 1 OFFSET ?`;
    const after = since === "now" ? this.#lastId : (since ?? (last && scalar(sql, beforeLast, ...values, last)) ?? 0);
    const query = `SELECT id, event FROM events WHERE id > ?${clause} ORDER BY id LIMIT ?`;
    const rows = sql.exec<{ id: number; event: string }>(query, after, ...values, limit + 1).toArray();
    const events = rows.slice(0, limit).map(({ id, event }): FeedEvent => ({ id, ...JSON.parse(event) }));
    const more = rows.length > limit;
    const page = { events, cursor: more ? (events.at(-1) as FeedEvent).id : this.#lastId, more };
    // A cursor from the future belongs to some other log, such as one from before the state was wiped.
    const gap = (after > 0 && after < this.#missingThroughId(filters[this.#source])) || after > this.#lastId;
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

  #missingThroughId(source: string | undefined): number {
    const { clause, values } = matching({ source });
    const thinned = scalar(this.#storage.sql, `SELECT MAX(throughId) FROM thinned WHERE TRUE${clause}`, ...values);
    return Math.max(thinned ?? 0, this.#droppedThroughId);
  }

  /** Looks only at the source of the newest event. The more that one sends, the more often that is its own. */
  #trim(source: string | undefined): void {
    const { sql, kv } = this.#storage;
    const own = `events WHERE ${this.#source} = ?`;
    const count = (): number => this.#lastId - (kv.get<number>(REMOVED_KEY) ?? 0);
    if (source !== undefined && count() > this.#kept.ofOneSource) {
      const surplus = `SELECT id FROM ${own} ORDER BY id DESC LIMIT 1 OFFSET ?`;
      const throughId = scalar(sql, surplus, source, this.#kept.ofOneSource);
      if (throughId !== undefined) {
        this.#remove(`${own} AND id <= ?`, source, throughId);
        sql.exec("INSERT OR REPLACE INTO thinned VALUES (?, ?)", source, throughId);
      }
    }
    const excess = count() - this.#kept.inAll;
    if (excess > 0)
      this.#dropThrough(scalar(sql, "SELECT id FROM events ORDER BY id LIMIT 1 OFFSET ?", excess - 1) ?? 0);
  }

  #remove(rows: string, ...values: SqlStorageValue[]): void {
    const { sql, kv } = this.#storage;
    sql.exec(`DELETE FROM ${rows}`, ...values);
    const removed = scalar(sql, "SELECT changes()") ?? 0;
    kv.put(REMOVED_KEY, (kv.get<number>(REMOVED_KEY) ?? 0) + removed);
  }

  #dropThrough(id: number): void {
    if (id <= this.#droppedThroughId) return;
    this.#remove("events WHERE id <= ?", id);
    this.#storage.sql.exec("DELETE FROM thinned WHERE throughId <= ?", id);
    this.#storage.kv.put(DROPPED_KEY, id);
    this.#droppedThroughId = id;
  }
}
