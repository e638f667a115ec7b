/**
 * `AND column = ?` for each filter that has a value. The column names are the code's own, never a caller's. List the
 * most selective first: SQLite has no statistics here, so a `+` keeps it from using the index of any later one.
 */
export function matching(filters: Record<string, string | undefined>): { clause: string; values: string[] } {
  const given = Object.entries(filters).filter((entry): entry is [string, string] => entry[1] !== undefined);
  const clause = given.map(([column], index) => ` AND ${index > 0 ? "+" : ""}${column} = ?`).join("");
  return { clause, values: given.map(([, value]) => value) };
}

/** The single number that a query gives, or nothing if it gives no row or NULL. */
export function scalar(sql: SqlStorage, query: string, ...values: SqlStorageValue[]): number | undefined {
  const [row] = [...sql.exec(query, ...values).raw<[number | null]>()];
  return row?.[0] ?? undefined;
}
