import { spawn } from "node:child_process";
import { expect, it, onTestFinished, vi } from "vitest";
import { Journal } from "../../../src/sidecar/children/journal.ts";
import { identify } from "../../../src/sidecar/children/process-table.ts";
import { tempDir } from "../../support/temp-dir.ts";

/** A process in a session of its own, so that its tree holds nothing else. */
async function sleeper(): Promise<{ pid: number; identity: string }> {
  const child = spawn("sleep", ["600"], { detached: true, stdio: "ignore" });
  onTestFinished(() => void child.kill("SIGKILL"));
  const pid = child.pid as number;
  return { pid, identity: (await identify(pid)) as string };
}

const open = (root: string): Promise<Journal> => Journal.open(root, 50, vi.fn());

it("ends an orphan, and spares a process that only has an orphan's pid", async () => {
  await using dir = await tempDir();
  const [orphan, heir] = [await sleeper(), await sleeper()];
  const crashed = await open(dir.path);
  crashed.remove("sidecar");
  crashed.add("1", orphan.identity);
  crashed.add("2", heir.identity.replace(/\d+$/, "1"));
  await open(dir.path);
  expect([await identify(orphan.pid), await identify(heir.pid)]).toEqual([undefined, heir.identity]);
});

it("spares the children of a sidecar that still runs", async () => {
  await using dir = await tempDir();
  const child = await sleeper();
  (await open(dir.path)).add("1", child.identity);
  await open(dir.path);
  expect(await identify(child.pid)).toBe(child.identity);
});
