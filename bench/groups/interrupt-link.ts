import { shapeLink } from "../links.ts";
import { best, type Row, ratioAtMost } from "../report.ts";
import { Servers } from "../terminals/servers.ts";
import { raceInterrupts } from "../terminals/workloads.ts";

export async function* measure(): AsyncGenerator<Row> {
  const localAddress = shapeLink("8mbit");
  await using servers = await Servers.start();
  const { baton, ...others } = await raceInterrupts(await servers.all(), { localAddress });
  const measure = "Ctrl-C to prompt under a flood, 8 Mbit/s link";
  yield { measure, unit: "ms", baton, others, against: best(others), target: ratioAtMost(0.5) };
  // tmux drops what scrolls past, and may send too little to fill the link at all.
  const { "ttyd+tmux": _, ...lossless } = others;
  yield {
    measure: "The same, among those that deliver every byte",
    unit: "ms",
    baton,
    others: lossless,
    against: best(lossless),
    target: ratioAtMost(0.5),
  };
}
