import { once } from "node:events";
import { Worker } from "node:worker_threads";
import type { Row } from "../report.ts";
import { race } from "../sampling.ts";
import type { Audience } from "../terminals/audience.ts";
import { BatonViewer } from "../terminals/baton-viewer.ts";
import { Servers } from "../terminals/servers.ts";
import { PROMPT, type Viewer } from "../terminals/viewer.ts";
import { echoTimesMs, startEchoing, writeBuildLog } from "../terminals/workloads.ts";

const OBSERVERS = 100;

export async function* measure(): AsyncGenerator<Row> {
  await using servers = await Servers.start();
  await using threads = new AsyncDisposableStack();
  const log = await writeBuildLog(servers, 5);

  const holderWith = async (count: number): Promise<Viewer> => {
    const terminal = await servers.batonTerminal();
    const holder = new BatonViewer(terminal);
    await holder.shown(PROMPT);
    if (count > 0) {
      // On another thread, or the holder would be timing its own client reading the observers' sockets.
      const workerData: Audience = { terminal: { ...terminal, init: { observe: true } }, count };
      await once(threads.use(new Worker("./bench/terminals/audience.ts", { workerData })), "message");
    }
    // Enough to leave the stalled observer far behind.
    await holder.run(log.command);
    await startEchoing(holder);
    await echoTimesMs(holder, 1000, 0);
    return holder;
  };

  const holders = { alone: await holderWith(0), watched: await holderWith(OBSERVERS) };
  const { alone, watched } = await race(holders, { rounds: 7 }, (holder) => echoTimesMs(holder, 30, 10));
  yield {
    measure: `Holder's echo p50 with ${OBSERVERS} observers, one stalled`,
    unit: "ms",
    baton: watched,
    others: { alone },
    target: { text: "within 1 ms of alone", met: () => watched - alone <= 1 },
  };
}
