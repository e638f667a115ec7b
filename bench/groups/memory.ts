import { setTimeout as sleep } from "node:timers/promises";
import { atMost, type Row } from "../report.ts";
import { MB, median, repeat, residentMb } from "../sampling.ts";
import { BatonViewer } from "../terminals/baton-viewer.ts";
import { Servers } from "../terminals/servers.ts";
import { PROMPT, type Viewer } from "../terminals/viewer.ts";

const FLOOD_SECONDS = 60;
const WARM_UP_SECONDS = 10;
const TERMINALS = 10;
const VIEWERS_EACH = 3;
const LINE = "the quick brown fox jumps over the lazy dog ".repeat(2);

export async function* measure(): AsyncGenerator<Row> {
  await using servers = await Servers.start();
  const pids = { gateway: servers.stack.gateway.pid, sidecar: servers.stack.sidecar.pid };
  const sample = (seconds: number): Promise<Record<keyof typeof pids, number>[]> =>
    repeat(seconds, async () => {
      await sleep(1000);
      return { gateway: residentMb(pids.gateway), sidecar: residentMb(pids.sidecar) };
    });

  // One terminal floods first, so that the baseline has the compiled code and young heap that all terminals share.
  await flood(servers);
  const baseline = (await sample(WARM_UP_SECONDS)).slice(-5);
  const holders = await repeat(TERMINALS, () => flood(servers));
  const samples = await sample(FLOOD_SECONDS);
  if (holders.some(({ bytesDrawn }) => bytesDrawn < FLOOD_SECONDS * 0.1 * MB)) throw new Error("A flood stopped.");

  const parts = [
    { part: "gateway", per: "viewer", count: TERMINALS * VIEWERS_EACH, limitMb: 2 },
    { part: "sidecar", per: "terminal", count: TERMINALS, limitMb: 16 },
  ] as const;
  for (const { part, per, count, limitMb } of parts) {
    const [before, middle, end] = [
      baseline,
      samples.slice(FLOOD_SECONDS / 2 - 10, FLOOD_SECONDS / 2),
      samples.slice(-10),
    ].map((stretch) => median(stretch.map((sizes) => sizes[part]))) as [number, number, number];
    yield {
      measure: `Memory of the ${part} per ${per}, ${FLOOD_SECONDS} s flood`,
      unit: "MB",
      baton: (Math.max(middle, end) - before) / count,
      others: { "whole process before": before, after: end },
      target: atMost(limitMb, "MB"),
    };
    const growth = (end / middle - 1) * 100;
    yield { measure: `Growth of the ${part} in the second half`, unit: "%", baton: growth, target: atMost(10, "%") };
  }
}

/** Runs `yes` into a holder that draws 1 MB/s, an observer that draws a tenth of that, and one that reads nothing. */
async function flood(servers: Servers): Promise<Viewer> {
  const terminal = await servers.batonTerminal();
  const holder = new BatonViewer(terminal, { drawBytesPerSecond: MB });
  await holder.shown(PROMPT);
  const observing = { ...terminal, init: { observe: true } };
  const slow = new BatonViewer(observing, { drawBytesPerSecond: MB / 10 });
  const stalled = new BatonViewer(observing);
  await Promise.all([slow.shown(PROMPT), stalled.shown(PROMPT)]);
  stalled.socket.pause();
  holder.type(`yes '${LINE}'\r`);
  return holder;
}
