import { evictDurableObject, runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { afterEach, expect, it, vi } from "vitest";
import { Account } from "../../../src/durable/account/account.ts";
import { accountStub } from "../../../src/durable/env.ts";
import { Sandbox } from "../../../src/durable/sandbox/sandbox.ts";
import { DAY_MS } from "../../../src/protocol/limits.ts";
import { dump, newSandbox } from "./support.ts";

afterEach(() => {
  vi.useRealTimers();
});

it.each([
  ["a sandbox", Sandbox, 2],
  ["an account", Account, 2],
  ["a sandbox", Sandbox, 90],
] as const)("%s deletes events and ended sessions at a retention that is not the default", async (_, Class, days) => {
  const sandbox = await newSandbox();
  const account = accountStub(env, sandbox.address.accountId);
  const stub = (Class === Sandbox ? sandbox.stub : account) as unknown as DurableObjectStub;
  await sandbox.report("ended-session", { state: "exited" }, ["test.old"]);
  await expect.poll(() => dump(account)).toContain("test.old");
  const reportedAtMs = Date.now();

  /** The test's objects have the default settings, so one with others is made over the same storage. */
  async function ringAfter(elapsedDays: number): Promise<number | null> {
    vi.setSystemTime(reportedAtMs + elapsedDays * DAY_MS);
    const nextMs = await runInDurableObject(stub, async (_, ctx) => {
      await ctx.storage.deleteAlarm();
      const object = new Class(ctx, { ...env, BATON_EVENT_RETENTION_DAYS: String(days) });
      await ctx.blockConcurrencyWhile(async () => {});
      await object.alarm();
      return ctx.storage.getAlarm();
    });
    await evictDurableObject(stub);
    return nextMs;
  }

  expect(await ringAfter(days - 0.1)).toBeLessThanOrEqual(reportedAtMs + (days + 1) * DAY_MS);
  expect(await dump(stub)).toContain("test.old");
  await ringAfter(days + 0.1);
  const stored = await dump(stub);
  expect(stored).not.toContain("test.old");
  expect(stored).not.toContain('"summary"');
});
