import { startDelayRelay } from "../links.ts";
import { best, type Row, ratioOrRate } from "../report.ts";
import { MB, race } from "../sampling.ts";
import { openShell, Servers } from "../terminals/servers.ts";
import { printMs, writeBuildLog } from "../terminals/workloads.ts";

const ROUND_TRIP_MS = 80;

export async function* measure(): AsyncGenerator<Row> {
  await using servers = await Servers.start();
  const log = await writeBuildLog(servers, 20);
  const { baton, ...others } = await race(
    await servers.pick("baton", "ttyd", "WeTTY"),
    { rounds: 3 },
    async (server) => {
      using relay = await startDelayRelay(server.port, ROUND_TRIP_MS);
      using viewer = await openShell(server, { port: relay.port });
      return log.terminalBytes / MB / ((await printMs(viewer, log)) / 1000);
    },
  );
  const measure = `20 MB at ${ROUND_TRIP_MS} ms round trip`;
  yield { measure, unit: "MB/s", baton, others, against: best(others, Math.max), target: ratioOrRate(1, 10) };
}
