import { shapeLink } from "../links.ts";
import { best, type Row, ratioAtMost } from "../report.ts";
import { Servers } from "../terminals/servers.ts";
import { raceInterrupts, writeBuildLog } from "../terminals/workloads.ts";

export async function* measure(): AsyncGenerator<Row> {
  const localAddress = shapeLink("8mbit");
  await using servers = await Servers.start();
  const contenders = await servers.all();
  const log = await writeBuildLog(servers, 5);
  // tmux drops what scrolls past, so whether it fills the link depends on what the flood is.
  const floods = { "`yes`": "yes", "a build log": `while ${log.command}; do :; done` };
  for (const [name, flood] of Object.entries(floods)) {
    const { baton, ...others } = await raceInterrupts(contenders, { localAddress }, flood);
    const measure = `Ctrl-C to prompt under ${name}, 8 Mbit/s link`;
    yield { measure, unit: "ms", baton, others, against: best(others), target: ratioAtMost(0.5) };
  }
}
