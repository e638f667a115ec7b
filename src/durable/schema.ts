/** Brings an object's tables up to date. Released steps never change; a new format is one more step. */
export function migrate(storage: DurableObjectStorage, name: string, steps: readonly string[]): void {
  const key = `schema:${name}`;
  const version = storage.kv.get<number>(key) ?? 0;
  if (version > steps.length) throw new Error(`The ${name} tables were written by a newer Baton. Upgrade the gateway.`);
  if (version === steps.length) return;
  storage.transactionSync(() => {
    for (const step of steps.slice(version)) storage.sql.exec(step);
    storage.kv.put(key, steps.length);
  });
}
