import { type Row, ratioAtMost } from "../report.ts";
import { race } from "../sampling.ts";
import { openShell, Servers } from "../terminals/servers.ts";
import { printMs, writeBuildLog } from "../terminals/workloads.ts";

export async function* measure(): AsyncGenerator<Row> {
  await using servers = await Servers.start();
  const log = await writeBuildLog(servers, 20);
  const all = await servers.all();
  const { baton, ...others } = await race(all, { rounds: 5 }, async (server) => {
    using viewer = await openShell(server);
    return await printMs(viewer, log, { skips: server === all["ttyd+tmux"] });
  });
  const measure = "20 MB of build log, every byte delivered (tmux skips)";
  yield { measure, unit: "ms", baton, others, against: "ttyd", target: ratioAtMost(1.25) };
}
