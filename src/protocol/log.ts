type Fields = Record<string, string | number | boolean | undefined>;

/** One line of JSON in the gateway's log. Pass ids and codes only: never a header, a body or a path's query. */
export function log(level: "info" | "warn" | "error", message: string, fields: Fields): void {
  console[level](JSON.stringify({ at: new Date().toISOString(), level, message, ...fields }));
}
