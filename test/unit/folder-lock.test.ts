import { readdir } from "node:fs/promises";
import { expect, it } from "vitest";
import { lockFolder } from "../../src/sidecar/folder-lock.ts";
import { tempDir } from "../support/temp-dir.ts";

it("refuses a second user until the first has released it", async () => {
  await using dir = await tempDir();
  const first = await lockFolder(dir.path);
  expect(first).toBeDefined();
  expect(await lockFolder(dir.path)).toBeUndefined();
  await first?.release();
  const second = await lockFolder(dir.path);
  expect(second).toBeDefined();
  await second?.release();
  expect(await readdir(dir.path)).toEqual([]);
});

it("never has two winners in a race", async () => {
  await using dir = await tempDir();
  for (let round = 0; round < 20; round++) {
    const winners = (await Promise.all(Array.from({ length: 5 }, () => lockFolder(dir.path)))).filter(Boolean);
    expect(winners.length).toBeLessThanOrEqual(1);
    await winners[0]?.release();
  }
});
