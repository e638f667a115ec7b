import { DatabaseSync, type SQLInputValue, type StatementSync } from "node:sqlite";

const ALARM_KEY = "#alarm";

type Row = Record<string, unknown>;

class Cursor {
  readonly #rows: Row[];
  readonly #changes: () => number;

  constructor(rows: Row[], changes: () => number) {
    this.#rows = rows;
    this.#changes = changes;
  }

  /** Right only until the next statement, which is when the objects read it. */
  get rowsWritten(): number {
    return this.#changes();
  }

  toArray(): Row[] {
    return this.#rows;
  }

  one(): Row | undefined {
    return this.#rows[0];
  }

  raw(): unknown[][] {
    return this.#rows.map(Object.values);
  }

  [Symbol.iterator](): Iterator<Row> {
    return this.#rows.values();
  }
}

/** One object's disk. A turn's writes are one transaction, which the host commits or loses. */
export class Disk {
  /** How many turns have written. */
  commits = 0;
  readonly #db = new DatabaseSync(":memory:");
  readonly #statements = new Map<string, StatementSync>();
  #values = new Map<string, unknown>();
  /** The values as they were before this turn, if it has written. */
  #committed: Map<string, unknown> | undefined;

  get dirty(): boolean {
    return this.#committed !== undefined;
  }

  get alarmAtMs(): number | undefined {
    return this.#values.get(ALARM_KEY) as number | undefined;
  }

  get isEmpty(): boolean {
    return this.#values.size === 0 && this.#tables().length === 0;
  }

  clearAlarm(): void {
    this.#values.delete(ALARM_KEY);
  }

  finish(how: "COMMIT" | "ROLLBACK"): void {
    if (!this.#committed) return;
    if (this.#db.isTransaction) this.#rows(how);
    if (how === "ROLLBACK") this.#values = this.#committed;
    this.#committed = undefined;
    this.commits++;
  }

  close(): void {
    this.#db.close();
  }

  /** The part of `DurableObjectStorage` that the objects use. `confirming` is told of each write that gates output. */
  view(confirming: () => void): DurableObjectStorage {
    const writing = (options?: { allowUnconfirmed?: boolean }): Map<string, unknown> => {
      if (!options?.allowUnconfirmed) confirming();
      this.#committed ??= new Map(this.#values);
      return this.#values;
    };
    const put = (key: string, value: unknown, options?: object): unknown => writing(options).set(key, copy(value));
    const remove = (key: string): boolean => writing().delete(key);
    const changes = (): number => this.#rows("SELECT changes() AS count")[0]?.count as number;
    const exec = (query: string, ...bindings: SQLInputValue[]): Cursor => {
      if (!query.startsWith("SELECT")) {
        writing();
        if (!this.#db.isTransaction) this.#rows("BEGIN");
      }
      return new Cursor(this.#rows(query, bindings), changes);
    };
    return {
      sql: { exec },
      kv: { get: (key: string) => copy(this.#values.get(key)), put, delete: remove },
      put,
      setAlarm: (atMs: number, options?: object) => put(ALARM_KEY, atMs, options),
      getAlarm: () => this.alarmAtMs ?? null,
      deleteAlarm: () => remove(ALARM_KEY),
      deleteAll: () => {
        writing().clear();
        for (const name of this.#tables()) exec(`DROP TABLE ${name}`);
      },
      transactionSync: (work: () => unknown) => work(),
    } as unknown as DurableObjectStorage;
  }

  #tables(): string[] {
    return this.#rows("SELECT name FROM sqlite_master WHERE type = 'table'").map(({ name }) => name as string);
  }

  #rows(query: string, bindings: SQLInputValue[] = []): Row[] {
    if (query.startsWith("CREATE") || query.includes(";")) {
      this.#db.exec(query);
      return [];
    }
    const statement = this.#statements.get(query) ?? this.#db.prepare(query);
    this.#statements.set(query, statement);
    return statement.all(...bindings);
  }
}

const copy = (value: unknown): unknown => (typeof value === "object" ? structuredClone(value) : value);
