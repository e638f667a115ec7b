import { env } from "cloudflare:workers";
import { describe, expect, it } from "vitest";
import { Alarm } from "../../../src/durable/alarm.ts";
import { accountStub } from "../../../src/durable/env.ts";
import { EventLog } from "../../../src/durable/fleet/event-log.ts";
import type { EventPage, EventQuery } from "../../../src/protocol/events.ts";
import { DAY_MS } from "../../../src/protocol/limits.ts";
import { inObject } from "./support.ts";

const KEPT = { inAll: 5000, ofOneSource: 2000 };

type Log = { add(source: string, count: number): void; page(query: Partial<EventQuery>): EventPage; rows(): number };

describe.each(["sandboxId", "sessionId"] as const)("a log that is shared by %s", (source) => {
  /** A log with small limits, in an object of its own. It is opened anew for each step, as after an eviction. */
  const withLog = (test: (log: Log) => void): Promise<void> =>
    inObject(accountStub(env, crypto.randomUUID()), (storage) => {
      const open = (): EventLog =>
        new EventLog(storage, new Alarm(storage, null), { retentionMs: DAY_MS, source, kept: KEPT });
      test({
        add(name, count) {
          const log = open();
          for (let n = 0; n < count; n++)
            log.append({ type: "test", at: "", data: {}, sandboxId: "s", [source]: name });
        },
        page: (query) => open().page({ limit: 1000, ...query }),
        rows: () => storage.sql.exec<{ rows: number }>("SELECT COUNT(*) AS rows FROM events").one().rows,
      });
    });

  it("keeps one's events through another's flood, and reports a gap only to readers who lost some", () =>
    withLog((log) => {
      log.add("quiet", 10);
      log.add("flood", 19_990);
      expect(log.rows()).toBe(10 + KEPT.ofOneSource);
      const quiet = log.page({ since: 1, [source]: "quiet" });
      expect([quiet.events.length, quiet.gap]).toEqual([9, undefined]);
      expect(log.page({ since: 1, [source]: "flood" }).gap).toBe(true);
      expect(log.page({ since: 17_999 }).gap).toBe(true);
      expect(log.page({ since: 18_000 }).gap).toBeUndefined();
    }));

  it("drops the oldest of all once many have filled it", () =>
    withLog((log) => {
      log.add("flood", 4000);
      for (const name of ["a", "b", "c", "d"]) log.add(name, 1000);
      expect(log.rows()).toBe(KEPT.inAll);
      const { gap, events } = log.page({ since: 1 });
      expect([gap, events[0]?.id]).toEqual([true, 3001]);
    }));
});
