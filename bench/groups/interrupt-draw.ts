import { type Row, ratioAtMost } from "../report.ts";
import { MB } from "../sampling.ts";
import { Servers } from "../terminals/servers.ts";
import { raceInterrupts } from "../terminals/workloads.ts";

export async function* measure(): AsyncGenerator<Row> {
  await using servers = await Servers.start();
  const { baton, ...others } = await raceInterrupts(await servers.all(), { drawBytesPerSecond: MB });
  const measure = "Ctrl-C to prompt under a flood, client drawing 1 MB/s";
  yield { measure, unit: "ms", baton, others, against: "WeTTY", target: ratioAtMost(0.5) };
}
