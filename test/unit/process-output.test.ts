import { PassThrough } from "node:stream";
import * as fc from "fast-check";
import { expect, it } from "vitest";
import type { ExitCause, PipedChild } from "../../src/sidecar/contracts.ts";
import { Jobs } from "../../src/sidecar/http/processes/jobs.ts";
import { OutputLog } from "../../src/sidecar/http/processes/output-log.ts";
import { UsedKeys } from "../../src/sidecar/http/processes/used-keys.ts";
import { tempDir } from "../support/temp-dir.ts";

it("keeps every byte in order, in entries that each decode alone", async () => {
  await fc.assert(
    fc.property(fc.string({ unit: "binary" }), fc.integer({ min: 1, max: 5 }), (text, size) => {
      const log = new OutputLog();
      const bytes = Buffer.from(text);
      for (let at = 0; at < bytes.length; at += size) {
        for (const channel of ["stdout", "stderr"] as const) log.append(channel, bytes.subarray(at, at + size));
      }
      log.end();
      const entries = log.read(0, Number.POSITIVE_INFINITY).filter(({ channel }) => channel === "stderr");
      expect(entries.map((entry) => entry.bytes.toString()).join("")).toBe(text);
      expect([log.text("stdout"), log.endOffset]).toEqual([text, 2 * bytes.length]);
    }),
  );
});

it("bounds running processes, exited ones and their output, and never reruns a forgotten key", async () => {
  await using state = await tempDir();
  const children: { print(bytes: number): void; exit(): void }[] = [];
  const spawn = async (): Promise<PipedChild> => {
    const [stdin, stdout, stderr] = [new PassThrough(), new PassThrough(), new PassThrough()];
    const { promise: exited, resolve } = Promise.withResolvers<ExitCause>();
    const pid = children.push({
      print(bytes) {
        for (let sent = 0; sent < bytes; sent += 1000) stdout.emit("data", Buffer.alloc(1000));
      },
      exit() {
        for (const pipe of [stdout, stderr]) pipe.destroy();
        resolve({ exitCode: 0 });
      },
    });
    return { pid, cwd: "/", stdin, stdout, stderr, exited, signal: async () => {}, stop: async () => {} };
  };
  const jobs = new Jobs({ spawn }, new UsedKeys(state.path), {
    running: 3,
    exited: 1,
    logBytes: 60_000,
    allLogsBytes: 100_000,
  });
  const request = { executable: "x" };
  const [first, second, quiet] = [
    await jobs.spawn({ ...request, idempotencyKey: "k" }),
    await jobs.spawn(request),
    await jobs.spawn(request),
  ];
  await expect(jobs.spawn(request)).rejects.toMatchObject({ code: "QUOTA_EXCEEDED" });

  children[2]?.print(2000);
  for (const child of children.slice(0, 2)) child.print(500_000);
  expect(first.log.costBytes + second.log.costBytes + quiet.log.costBytes).toBeLessThanOrEqual(100_000);
  expect([first.log.startOffset > 0, quiet.log.startOffset]).toEqual([true, 0]);

  for (const child of children.slice(0, 2)) child.exit();
  await Promise.all([first.finished, second.finished]);
  expect(jobs.list()).toEqual([second, quiet]);
  await expect(jobs.spawn({ ...request, idempotencyKey: "k" })).rejects.toMatchObject({ code: "EXPIRED" });
  expect(children).toHaveLength(3);
});
