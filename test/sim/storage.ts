import { DatabaseSync, type SQLInputValue, type StatementSync } from "node:sqlite";
import { deserialize, serialize } from "node:v8";

const ALARM_KEY = "#alarm";

/** One object's disk. A turn's writes are one transaction, which the host commits or loses. */
export class Disk {
  /** How many turns have written. */
  commits = 0;
  readonly #db = new DatabaseSync(":memory:");
  readonly #statements = new Map<string, StatementSync>();
  #dirty = false;

  constructor() {
    this.#db.exec("CREATE TABLE kv (key TEXT PRIMARY KEY, value BLOB)");
  }

  get dirty(): boolean {
    return this.#dirty;
  }

  get alarmAtMs(): number | undefined {
    return this.#get(ALARM_KEY);
  }

  clearAlarm(): void {
    this.#rows("DELETE FROM kv WHERE key = ?", [ALARM_KEY]);
    this.finish("COMMIT");
  }

  finish(how: "COMMIT" | "ROLLBACK"): void {
    if (!this.#dirty) return;
    this.#db.exec(how);
    this.#dirty = false;
    this.commits++;
  }

  close(): void {
    this.#db.close();
  }

  /** The part of `DurableObjectStorage` that the Session uses. `confirming` is told of each write that gates output. */
  view(confirming: () => void): DurableObjectStorage {
    const put = (key: string, value: unknown, options?: { allowUnconfirmed?: boolean }): void => {
      if (!options?.allowUnconfirmed) confirming();
      this.#rows("INSERT OR REPLACE INTO kv VALUES (?, ?)", [key, serialize(value)]);
    };
    const exec = (query: string, ...bindings: SQLInputValue[]): object => {
      if (!isRead(query)) confirming();
      const rows = this.#rows(query, bindings);
      return { toArray: () => rows, one: () => rows[0], [Symbol.iterator]: () => rows.values() };
    };
    return {
      sql: { exec },
      kv: { get: (key: string) => this.#get(key), put },
      put,
      setAlarm: (atMs: number, options?: { allowUnconfirmed?: boolean }) => put(ALARM_KEY, atMs, options),
      deleteAlarm: () => this.#rows("DELETE FROM kv WHERE key = ?", [ALARM_KEY]),
      deleteAll: () => {
        for (const { name } of this.#rows("SELECT name FROM sqlite_master WHERE type = 'table'", [])) {
          this.#rows(name === "kv" ? "DELETE FROM kv" : `DROP TABLE ${name}`, []);
        }
      },
      transactionSync: (work: () => unknown) => work(),
    } as unknown as DurableObjectStorage;
  }

  #get<Value>(key: string): Value | undefined {
    const [row] = this.#rows("SELECT value FROM kv WHERE key = ?", [key]);
    return row && deserialize(row.value as Uint8Array);
  }

  #rows(query: string, bindings: SQLInputValue[]): Record<string, unknown>[] {
    if (!isRead(query) && !this.#dirty) {
      this.#db.exec("BEGIN");
      this.#dirty = true;
    }
    if (/^\s*CREATE/.test(query)) {
      this.#db.exec(query);
      return [];
    }
    const statement = this.#statements.get(query) ?? this.#db.prepare(query);
    this.#statements.set(query, statement);
    return statement.all(...bindings);
  }
}

const isRead = (query: string): boolean => query.startsWith("SELECT");
